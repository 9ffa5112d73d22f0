/* The diagram: a box in each row of a grid, so that long names wrap and nested networks fold. An
 * arrow leads to the next row, and links in the margin lead further. */
#include "layers/describe.h"
#include "layers/weights.h"
#include "report/sections.h"

/* A long network shows its ends, and the fault with its neighbours. */
enum { HEAD = 80, TAIL = 8, NEIGHBOURS = 2, MOST_BOXES = 500, FEW_BOXES = 40 };
enum { MOST_LANES = 6, MOST_SOURCES = 12 };

typedef struct drawing {
    fv_buffer *page, *scratch;
    const fv_dict *aliases; /* of shared weights */
    const fv_culprit *culprit;
    int64_t boxes;
    bool unfolds_all;
} drawing;

/* A layer where it stands. */
typedef struct site {
    const fv_layer *layer;
    const fv_path *path;
    int depth;
    bool leads_to_fault; /* or is at fault */
    bool is_open;
} site;

/* Where one of a network's values is drawn. Values that are left out share a row. */
typedef struct place {
    bool is_shown;
    int row, lane;
    int last_link; /* the value of its last reader that is not in the next row, or 0 */
} place;

static const char *value_name(const fv_graph *network, int value) {
    return fv_table_key(&network->names, value);
}

static bool is_linked(const place *places, int source, int reader) {
    return places[reader].is_shown && places[reader].row > places[source].row + 1;
}

static void place_rows(const fv_graph *network, int fault, place *places) {
    int count = (int)network->names.count;
    for (int value = 0, row = 0; value < count; value++) {
        bool is_near = fault >= 0 && value >= fault - NEIGHBOURS && value <= fault + NEIGHBOURS;
        places[value].is_shown = value < HEAD || value >= count - TAIL || is_near;
        row += places[value].is_shown || places[value - 1].is_shown;
        places[value].row = row;
    }
}

/* The links that end first get the inner lanes, so that nested ones do not cross. Returns how many
 * lanes there are. */
static int place_lanes(const fv_graph *network, place *places) {
    int busy_until[MOST_LANES] = {0}, lanes = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0, reader = network->input_count; i < network->entry_count; i++, reader++) {
            const fv_entry *entry = &network->entries[i];
            for (int k = FV_MIN(entry->source_count, MOST_SOURCES) - 1; k >= 0; k--) {
                place *source = &places[entry->sources[k].value];
                if (!is_linked(places, entry->sources[k].value, reader)) continue;
                if (pass == 0) source->last_link = reader;
                if (pass == 0 || source->last_link != reader || source->lane > 0) continue;
                int lane = 0;
                while (lane < MOST_LANES - 1 && busy_until[lane] > source->row) lane++;
                busy_until[lane] = places[reader].row;
                source->lane = lane + 1;
                lanes = FV_MAX(lanes, source->lane);
            }
        }
    }
    return lanes;
}

static void draw_links(const drawing *d, const fv_entry *entry, const place *places, int value) {
    for (int k = 0; k < FV_MIN(entry->source_count, MOST_SOURCES); k++) {
        const place *source = &places[entry->sources[k].value];
        if (is_linked(places, entry->sources[k].value, value))
            fv_html(d->page, "<i class=\"link\" style=\"grid-row:%d/%d;--lane:%d\"></i>",
                    source->row + 1, places[value].row, source->lane);
    }
}

static bool reads_row_above(const fv_entry *entry, const place *places, int value) {
    for (int k = 0; k < entry->source_count; k++)
        if (places[entry->sources[k].value].row == places[value].row - 1) return true;
    return false;
}

static const char *scratch_text(const drawing *d) {
    return fv_buffer_data(d->scratch);
}

static void write_options(const drawing *d, const fv_layer *layer) {
    fv_buffer_truncate(d->scratch, 0);
    const char *separator = "";
    fv_print_options(d->scratch, layer->class->options, layer->settings->values, &separator);
    if (*separator) fv_html(d->page, "<span>%.300s</span>", scratch_text(d));
}

static void write_weights(const drawing *d, const site *at) {
    int64_t count = 0;
    for (int i = 0; i < at->layer->declared.count; i++) {
        const fv_weight *weight = &at->layer->declared.weights[i];
        count += fv_shape_count(weight->parameter->shape);
        fv_buffer_truncate(d->scratch, 0);
        fv_path_print(d->scratch, &(fv_path){at->path, weight->name});
        const fv_buffer *owner = fv_dict_find(d->aliases, scratch_text(d));
        if (owner)
            fv_html(d->page, "<span class=\"shared\">%s is tied to %.200s</span>", weight->name,
                    owner->data);
    }
    if (count > 0)
        fv_html(d->page, "<span>%s%s</span>", fv_count_text(count, "parameter").text,
                at->layer->common.frozen ? ", frozen" : "");
}

static void write_wiring(const drawing *d, const fv_graph *network, int position) {
    const fv_entry *entry = &network->entries[position];
    if (entry->same_as >= 0)
        fv_html(d->page, "<span class=\"shared\">the same layer as %.200s</span>",
                fv_entry_name(network, entry->same_as));
    if (entry->source_count == 1 && entry->sources[0].value == network->input_count + position - 1)
        return;
    fv_html(d->page, "<span>from ");
    for (int k = 0; k < FV_MIN(entry->source_count, MOST_SOURCES); k++)
        fv_html(d->page, "%s%.80s", k ? ", " : "", value_name(network, entry->sources[k].value));
    if (entry->source_count > MOST_SOURCES)
        fv_html(d->page, " and %d more", entry->source_count - MOST_SOURCES);
    fv_html(d->page, "</span>");
}

static void write_title(const drawing *d, const char *name, const char *kind, const fv_spec *spec) {
    fv_html(d->page,
            "<span class=\"title\"><span><b>%.200s</b> %s</span><span "
            "class=\"shape\">%s%s</span></span>",
            name, kind, fv_dtype_is_float(spec->dtype) ? "" : "integers ", FV_SHOW(spec->shape));
}

static bool is_at_fault(const drawing *d, const site *at) {
    return at->leads_to_fault && at->depth == d->culprit->depth;
}

/* `network` is the one around it, or NULL. */
static void write_label(const drawing *d, const site *at, const fv_graph *network, int position,
                        const fv_spec *output) {
    const fv_layer *layer = at->layer;
    const char *own_name = layer->name ? layer->name : "";
    write_title(d, network ? at->path->name : own_name, layer->class->type, output);
    fv_html(d->page, "<span class=\"facts\">");
    if (is_at_fault(d, at))
        fv_html(d->page, "<span id=\"fault\" class=\"tag bad\">at fault</span>");
    if (network) write_wiring(d, network, position);
    if (layer->network)
        fv_html(d->page, "<span>%s</span>",
                fv_count_text(layer->network->entry_count, "layer").text);
    write_options(d, layer);
    write_weights(d, at);
    fv_html(d->page, "</span>");
}

static fv_status draw_network(drawing *d, const site *at, const fv_spec *inputs);

static fv_status draw_box(drawing *d, const site *at, const fv_graph *network, int position,
                          const fv_spec *inputs, const fv_spec *output) {
    const char *mark = is_at_fault(d, at) ? " fault" : at->leads_to_fault ? " suspect" : "";
    d->boxes++;
    if (!at->layer->network) {
        fv_html(d->page, "<div class=\"box%s\">", mark);
        write_label(d, at, network, position, output);
        fv_html(d->page, "</div>");
        return FV_OK;
    }
    fv_html(d->page, "<details class=\"box%s\"%s><summary>", mark, at->is_open ? " open" : "");
    write_label(d, at, network, position, output);
    fv_html(d->page, "</summary>\n");
    if (d->boxes < MOST_BOXES || at->leads_to_fault)
        FV_TRY(draw_network(d, at, inputs));
    else
        fv_html(d->page, "<p class=\"note\">Not drawn, to keep the page small.</p>");
    fv_html(d->page, "</details>");
    return FV_OK;
}

static void begin_row(const drawing *d, const place *p, bool has_arrow) {
    fv_html(d->page, "<div class=\"row%s\" style=\"grid-row:%d\">", has_arrow ? " fed" : "",
            p->row);
}

static void draw_gap(const drawing *d, const place *places, int value) {
    if (!places[value - 1].is_shown) return;
    int count = 0;
    while (!places[value + count].is_shown) count++;
    begin_row(d, &places[value], false);
    fv_html(d->page, "<div class=\"box end\">%s not drawn</div></div>\n",
            fv_count_text(count, "layer").text);
}

/* `specs` has one for each value, and then room for an entry's inputs. */
static fv_status draw_entries(drawing *d, const site *at, int fault, const place *places,
                              fv_spec *specs) {
    const fv_graph *network = at->layer->network;
    fv_spec *inputs = specs + network->names.count;
    bool unfolds_next = at->is_open && !d->culprit->layer;
    for (int i = 0, value = network->input_count; i < network->entry_count; i++, value++) {
        const fv_entry *entry = &network->entries[i];
        for (int k = 0; k < entry->source_count; k++) inputs[k] = specs[entry->sources[k].value];
        FV_TRY(fv_infer(entry->layer, inputs, entry->source_count, &specs[value], NULL));
        if (!places[value].is_shown) {
            draw_gap(d, places, value);
            continue;
        }
        site inner = {entry->layer, &(fv_path){at->path, value_name(network, value)}, at->depth + 1,
                      value == fault, d->unfolds_all || unfolds_next || value == fault};
        unfolds_next &= !entry->layer->network;
        draw_links(d, entry, places, value);
        begin_row(d, &places[value], reads_row_above(entry, places, value));
        FV_TRY(draw_box(d, &inner, network, i, inputs, &specs[value]));
        fv_html(d->page, "</div>\n");
    }
    return FV_OK;
}

static void draw_input(const drawing *d, const place *p, const char *name, const fv_spec *spec) {
    begin_row(d, p, false);
    fv_html(d->page, "<div class=\"box end\">");
    write_title(d, name, "", spec);
    fv_html(d->page, "</div></div>\n");
}

static fv_status draw_network(drawing *d, const site *at, const fv_spec *inputs) {
    const fv_graph *network = at->layer->network;
    size_t count = (size_t)network->names.count;
    FV_SCOPED_MEMORY place *places = fv_alloc_zeros(count, sizeof *places);
    FV_SCOPED_MEMORY fv_spec *specs =
        fv_alloc_zeros(count + (size_t)network->most_sources, sizeof *specs);
    FV_NEED(places && specs);
    bool holds_fault = at->leads_to_fault && !is_at_fault(d, at);
    int fault = holds_fault ? network->input_count + d->culprit->positions[at->depth] : -1;
    place_rows(network, fault, places);
    fv_html(d->page, "<div class=\"net\" style=\"--lanes:%d\">\n", place_lanes(network, places));
    for (int i = 0; i < network->input_count; i++) {
        specs[i] = inputs[i];
        if (places[i].is_shown)
            draw_input(d, &places[i], value_name(network, i), &inputs[i]);
        else
            draw_gap(d, places, i);
    }
    FV_TRY(draw_entries(d, at, fault, places, specs));
    fv_html(d->page, "</div>\n");
    if (network->output != (int)count - 1)
        fv_html(d->page, "<p class=\"note\">The output is that of <b>%.200s</b>.</p>\n",
                value_name(network, network->output));
    return FV_OK;
}

static fv_status draw_single_layer(drawing *d, const site *at, const fv_signature *signature) {
    int count = signature->count;
    fv_html(d->page, "<div class=\"net\" style=\"--lanes:%d\">\n", count > 1);
    for (int i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "input %d", i);
        draw_input(d, &(place){.row = i + 1}, name, &signature->inputs[i]);
        if (i < count - 1)
            fv_html(d->page, "<i class=\"link\" style=\"grid-row:%d/%d;--lane:1\"></i>", i + 2,
                    count + 1);
    }
    begin_row(d, &(place){.row = count + 1}, true);
    FV_TRY(draw_box(d, at, NULL, 0, signature->inputs, &signature->output));
    fv_html(d->page, "</div></div>\n");
    return FV_OK;
}

static fv_status count_layer(fv_layer *layer, const fv_path *path, void *count) {
    (void)layer, (void)path;
    ++*(int64_t *)count;
    return FV_OK;
}

fv_status fv_write_diagram(const fv_report *report) {
    const fv_inquiry *inquiry = report->inquiry;
    const fv_layer *model = inquiry->trial.original;
    FV_SCOPED fv_buffer *scratch = fv_buffer_new();
    FV_SCOPED fv_dict *aliases = fv_dict_new();
    FV_SCOPED fv_dict *parameters = aliases ? fv_named_parameters(model, aliases) : NULL;
    FV_NEED(scratch && parameters);
    int64_t layers = 0;
    fv_walk(model, count_layer, &layers);
    drawing d = {report->page, scratch, aliases, &inquiry->culprit, 0, layers <= FEW_BOXES};
    bool shows_fault =
        model->network ? inquiry->culprit.layer != NULL : inquiry->record.failed != NULL;
    site top = {model, .leads_to_fault = shows_fault, .is_open = true};
    const fv_signature *signature = &inquiry->trial.signature;
    FV_TRY(model->network ? draw_network(&d, &top, signature->inputs)
                          : draw_single_layer(&d, &top, signature));
    return fv_buffer_status(scratch);
}
