/* JSON as people type and save it gives the clean text's result, or the line, column and cause. */
#include "io/files.h"

#include "core/json.h"

#include <dirent.h>
#include <locale.h>

/* What stands in place of each of these characters, outside quotes. */
typedef struct habit {
    const char *start, *line_end, *colon, *comma, *before_closer, *after_whole_number;
    bool has_capital_modes;
    const char *utf16_mark;
} habit;

static const habit habits[] = {
    {.start = FV_BYTE_ORDER_MARK},
    {.line_end = "\r\n"},
    {.start = "// old\r", .line_end = "\r"},
    {.utf16_mark = "\xff\xfe"},
    {.start = "\r\n ", .utf16_mark = "\xfe\xff"},
    {.start = "\r\n ", .utf16_mark = "\xff\xfe"}, /* its ninth byte is that of a safetensors file */
    {.start = "/* a \"model\n*/", .colon = "/***/:/* {, */", .line_end = " // it's \"meta\": [\n"},
    {.start = "# caf\xe9\n", .line_end = "# ]\n"},
    {.start = "\xc2\xa0", .colon = ":\xc2\xa0", .comma = "\t,\t"},
    {.before_closer = ","},
    {.after_whole_number = ".0"},
    {.after_whole_number = "e0"},
    {.has_capital_modes = true},
    {"// all\r\n", " // of\r\n", ": ", ",", ", /* them */ ", ".00", true, "\xff\xfe"},
};

static const char *respelt(const habit *h, const char *at) {
    return *at == '\n' ? h->line_end : *at == ':' ? h->colon : *at == ',' ? h->comma : NULL;
}

static fv_buffer *as_utf16(const fv_buffer *ascii, const char *mark) {
    fv_buffer *wide = fv_buffer_new();
    fv_buffer_append(wide, mark, 2);
    for (size_t i = 0; i < ascii->size; i++)
        fv_buffer_append(wide, (char[]){0, ascii->data[i], 0} + (*mark == '\xff'), 2);
    return wide;
}

static fv_buffer *retyped(const char *clean, const habit *h) {
    FV_SCOPED fv_buffer *out = fv_buffer_new();
    fv_buffer_print(out, "%s", h->start ? h->start : "");
    for (size_t length, i = 0; clean[i]; i += length) {
        const char *at = clean + i;
        size_t number = strchr("-0123456789", *at) ? strspn(at, "0123456789+-.eE") : 0;
        length = *at == '"' ? strcspn(at + 1, "\"") + 2 : number ? number : 1;
        if (h->before_closer && i > 0 && strchr("]}", *at) && !strchr("[{", at[-1]))
            fv_buffer_print(out, "%s", h->before_closer);
        const char *other = respelt(h, at);
        fv_buffer_append(out, other ? other : at, other ? strlen(other) : length);
        if (h->after_whole_number && number && strspn(at, "-0123456789") == number)
            fv_buffer_print(out, "%s", h->after_whole_number);
        if (h->has_capital_modes && i >= 8 && fv_starts_with(at - 8, "\"mode\": \""))
            out->data[out->size - length + 1] += 'A' - 'a';
    }
    return h->utf16_mark ? as_utf16(out, h->utf16_mark) : fv_steal(&out);
}

static fv_buffer *loaded_and_saved(const fv_buffer *file) {
    FV_SCOPED fv_layer *model = fv_load_memory(file->data, file->size, NULL);
    if (!model || fv_layer_set_meta(model, NULL) != FV_OK) return NULL; /* it keeps its spacing */
    return trained_size(model) > 10000 ? fv_layer_describe(model) : fv_save_memory(model, "json");
}

static int expect_each_habit_is_harmless(const char *path, const char *locale) {
    FV_SCOPED fv_buffer *clean = bytes_of_file(path);
    if (clean->size > 1000 && !test_is_thorough()) return 0;
    FV_SCOPED fv_buffer *expected = loaded_and_saved(clean);
    setlocale(LC_ALL, locale);
    for (int i = 0; i < FV_LENGTH(habits); i++) {
        FV_SCOPED fv_buffer *typed = retyped(clean->data, &habits[i]);
        FV_SCOPED fv_buffer *saved = loaded_and_saved(typed);
        EXPECT_THAT(buffers_equal(saved, expected), "%s with habit %d", path, i);
    }
    setlocale(LC_ALL, "C");
    return 1;
}

static void expect_samples_are_the_same_in(const char *locale) {
    DIR *folder = opendir(SERIALIZED);
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char path[1024];
        snprintf(path, sizeof path, SERIALIZED "%s", entry->d_name);
        if (fv_ends_with(path, ".json")) count += expect_each_habit_is_harmless(path, locale);
    }
    closedir(folder);
    EXPECT(count > 50);
}

TEST(every_sample_model_is_the_same_however_it_is_typed) {
    expect_samples_are_the_same_in("C");
}

TEST(the_same_holds_in_a_german_locale) {
    bool is_installed = setlocale(LC_ALL, "de_DE.UTF-8");
    setlocale(LC_ALL, "C");
    if (is_installed)
        expect_samples_are_the_same_in("de_DE.UTF-8");
    else
        test_skip("the locale de_DE.UTF-8 is not installed");
}

TEST(meta_keeps_its_text_and_loses_its_comments) {
    FV_SCOPED fv_layer *model =
        model_from_text("{\"fovea\": 1, \"type\": \"add\", \"meta\": {\"a\": \"//#/*,]\\\"\", "
                        "/*\xc3\xa9*/\"b\": [0.10,],}}");
    REQUIRE(model);
    EXPECT(strcmp(fv_layer_meta(model), "{\"a\": \"//#/*,]\\\"\",      \"b\": [0.10 ] }") == 0);
}

#define ADD "{\"fovea\": 1, \"type\": \"add\",\n"
#define LAYERS "{\"fovea\": 1, \"type\": \"network\", \"layers\": [{\"type\": \"softmax\"},\n"
#define PRELU "{\"fovea\": 1, \"type\": \"prelu\", \"weights\": {\n"

/* A `@` marks the fault, and is not part of the text. */
static const char *const faults[][2] = {
    {ADD "\"name\": \"a\" @\"from\": []}", "expected a comma or `}`"},
    {ADD "\"from\": [\"a\" @\"b\"]}", "expected a comma or `]`"},
    {ADD "\"from\": [\"a\",@,]}", "expected a value"},
    {ADD "\"from\": [@,]}", "expected a value"},
    {ADD "\"from\": @,}", "expected a value"},
    {ADD "@name: \"a\"}", "expected a key in double quotes"},
    {ADD "\"name\" @= \"a\"}", "expected a colon"},
    {ADD "\"name\": @input}", "text goes in double quotes"},
    {ADD "@'name': 'a'}", "plain double quotes"},
    {ADD "\"name\": @\xe2\x80\x9cz\xe2\x80\x9d}", "plain double quotes"},
    {ADD "@\xe2\x80\x8b\"name\": \"a\"}", "an invisible character"},
    {ADD "\"frozen\": @True}", "spells these true, false and null"},
    {ADD "\"p\": @NaN}", "must be finite"},
    {ADD "\"p\": @(3, 3)}", "square brackets"},
    {ADD "\"p\": 0,@5}", "decimal mark is a point"},
    {ADD "\"p\": @.5}", "a digit on each side"},
    {ADD "\"p\": @0x10}", "expected a decimal number"},
    {ADD "\"p\": @\xe2\x88\x92"
         "1}",
     "plain hyphen"},
    {ADD "\"name\": \"C:@\\data\"}", "backslash must be doubled"},
    {ADD "\"name\": \"\\ud83d\\ude00@\\ud83d\"}", "half of a surrogate pair"},
    {ADD "\"name\": @\"a,\n\"p\": 1}", "lacks its closing quote"},
    {ADD "@/* }", "comment is not closed"},
    {ADD "\"name\": \"a\"@", "lacks a closing bracket"},
    {ADD "\"name\": \"a\"}@}", "has ended before this"},
    {ADD "/* \xc3\xa9 */ \"name\": \"\xc3\xa9,[\", @\"type\": \"add\"}", "\"type\" is repeated"},
    {ADD "\"meta\": {\"a\": [[], {},], \"b\": {\"c\": 1, @\"c\": 1}}}", "\"c\" is repeated"},
    {ADD "@\"meta\": 3}", "meta must be an object"},
    {ADD "\"import\": {@\"prefx\": \"a\"}}", "did you mean \"prefix\""},
    {ADD "@\"precision\": \"f33\"}", "unknown precision"},
    {ADD "@\"name\": 3}", "name must be text"},
    {ADD "\"trainable\": {@\"w\": true}}", "trainable"},
    {"{\"type\": \"add\",\n @\"fovea\": 1.5}", "the format's version"},
    {LAYERS "{@\"type\": \"Dense\"}]}", "did you mean \"dense\""},
    {LAYERS "{@\"type\": \"ReLU\"}]}", "\"activation\" with the mode \"relu\""},
    {LAYERS "{\"type\": \"dropout\", @\"p\": \"0,5\"}]}", "p must be a finite number"},
    {LAYERS "{\"type\": \"dropout\", @\"rate\": 0.5}]}", "unknown option \"rate\""},
    {LAYERS "{\"type\": \"softmax\", @\"dim\": 1.5}]}", "dim must be a whole number"},
    {LAYERS " @{\"type\": \"dense\", \"in_features\": 1}]}", "\"out_features\" is required"},
    {LAYERS " @{\"type\": \"add\", \"from\": [\"0\", \"z\"]}]}", "earlier entry \"z\""},
    {LAYERS "{\"type\": \"add\", \"from\": [\"0\", @0]}]}", "names in quotes"},
    {LAYERS " @\"add\"]}", "a layer must be an object"},
    {LAYERS "], @\"output\": \"z\"}", "unknown output"},
    {LAYERS "], \"tie\": {@\"a\": \"b\"}}", "tie"},
    {PRELU "@\"weight\": {\"dtype\": \"F33\", \"shape\": [1], \"values\": [1]}}}", "unknown dtype"},
    {PRELU "\"weight\": {\"dtype\": \"F32\", \"shape\": [1], \"values\": [@\"1\"]}}}", "values[0]"},
    {PRELU "@\"weight\": {\"dtype\": \"F32\", \"shape\": [1], \"values\": [0,5]}}}", "got 2"},
    {PRELU "@\"weight\": {\"dtype\": \"F32\", \"shape\": [2], \"values\": [0, 5]}}}", "misshapen"},
    {PRELU "@\"wieght\": {\"dtype\": \"F32\", \"shape\": [1], \"values\": [5]}}}", "unexpected"},
};

/* Every fault is on the second line. */
static void expect_fault(const char *const fault[2], const char *first_line_end,
                         void *(*read)(const char *text)) {
    const char *line = strchr(fault[0], '\n') + 1, *mark = strchr(line, '@');
    int column = 1;
    for (const char *at = line; at < mark; at++) column += (*at & 0xc0) != 0x80;
    char text[256], place[2][32];
    snprintf(text, sizeof text, "%.*s%s%.*s%s", (int)(line - 1 - fault[0]), fault[0],
             first_line_end, (int)(mark - line), line, mark + 1);
    for (int i = 0; i < 2; i++)
        snprintf(place[i], sizeof *place, "line 2, column %d%c", column, ":,"[i]);
    FV_SCOPED void *made = read(text);
    bool has_place = strstr(fv_error(), place[0]) || strstr(fv_error(), place[1]);
    EXPECT_THAT(!made && has_place && strstr(fv_error(), fault[1]), "%s at %s", fault[1], place[0]);
}

static void *read_model(const char *text) {
    return model_from_text(text);
}

TEST(a_fault_in_a_model_has_its_line_column_and_cause) {
    const char *line_ends[] = {"\n", "\r\n", "\r", " // {\"a\", [\n"};
    for (int i = 0; i < FV_LENGTH(faults); i++)
        for (int j = 0; j < FV_LENGTH(line_ends); j++)
            expect_fault(faults[i], line_ends[j], read_model);
    EXPECT_NULL(model_from_text(FV_BYTE_ORDER_MARK "{\"fovea\": 0}"), FV_ERROR_FORMAT,
                "line 1, column 2:");
    FV_SCOPED fv_buffer *wide =
        retyped(ADD " \"nane\": \"a\"}", &(habit){.utf16_mark = "\xff\xfe"});
    EXPECT_NULL(fv_load_memory(wide->data, wide->size, NULL), FV_ERROR_OPTION, "line 2, column 2:");
    EXPECT_NULL(fv_load_memory(wide->data, wide->size - 1, NULL), FV_ERROR_FORMAT,
                "line 2, column 13");
    for (int skipped = 2; skipped <= 3; skipped++) /* which gives both orders */
        EXPECT_NULL(fv_load_memory(wide->data + skipped, wide->size - 4, NULL), FV_ERROR_FORMAT,
                    "UTF-16 without a byte order mark");
}

static void *read_layer(const char *text) {
    return fv_layer_from_json(text);
}

static void *read_optimizer(const char *text) {
    FV_SCOPED fv_layer *layer = fv_dense(1, 1, NULL);
    return fv_optimizer_from_json(layer, text);
}

TEST(layers_and_optimizers_are_read_in_the_same_way) {
    for (int i = 0; i < FV_LENGTH(habits); i++) {
        if (habits[i].utf16_mark) continue;
        FV_SCOPED fv_buffer *pad =
            retyped("{\"type\": \"pad\",\n\"pad\": [1, 3], \"mode\": \"reflect\"}", &habits[i]);
        FV_SCOPED fv_buffer *sgd = retyped("{\"type\": \"SGD\",\n\"lr\": 0.25}", &habits[i]);
        FV_SCOPED fv_layer *layer = read_layer(pad->data);
        FV_SCOPED fv_optimizer *optimizer = read_optimizer(sgd->data);
        char margins[16] = "", mode[16] = "";
        double rate = 0;
        EXPECT_OK(fv_layer_get(layer, "pad", margins, sizeof margins));
        EXPECT_OK(fv_layer_get(layer, "mode", mode, sizeof mode));
        EXPECT_OK(fv_optimizer_get_number(optimizer, "lr", &rate));
        EXPECT(strcmp(margins, "[1, 3]") == 0 && strcmp(mode, "reflect") == 0 && rate == 0.25);
    }
    const char *const wrong[][2] = {
        {"{\n@\"type\": \"adma\"}", "did you mean \"adam\""},
        {"{\"type\": \"adam\",\n @\"lr\": -1}", "lr must be in"},
        {"{\"type\": \"adam\",\n \"lr\": 0,@01}", "decimal mark"},
        {"{\"type\": \"adam\",\n \"groups\": [@{\"match\": \"z\"}]}", "group 1"},
        {"{\"type\": \"adam\",\n \"schedule\": {\"type\": \"cosine\", @\"steps\": 1}}",
         "unknown option"}};
    for (int i = 0; i < FV_LENGTH(wrong); i++) expect_fault(wrong[i], "\n", read_optimizer);
    expect_fault((const char *[]){"{\"type\": \"mse_loss\",\n @\"reduction\": \"avg\"}",
                                  "unknown reduction"},
                 "\n", read_layer);
}
