#include "gpu/terms.h"

#include "core/text.h"

#include <math.h>

static const char *const meanings[] = {
#define X(name, spelling, arity, meaning) #meaning,
    FV_OPERATORS(X)
#undef X
        [FV_DO_AS_F32] = "AS(f32, a)",
    [FV_DO_AS_BF16] = "AS(bf16, a)", [FV_DO_AS_F16] = "AS(f16, a)"};

static const char *const reaches[] = {
#define X(name) "PER_" #name,
    FV_REACHES(X)
#undef X
};

int fv_terms_width(const fv_op *op, const fv_pass *pass, int most) {
    int width = fv_width_dividing(pass->columns ? pass->columns : pass->count, most);
    for (int i = 0; i < pass->expression.tensor_count; i++)
        if (pass->loads[i].reach == FV_PER_ELEMENT || pass->loads[i].reach == FV_PER_COLUMN)
            width = fv_width_for(op->inputs[pass->loads[i].number], width);
    for (int i = 0; i < pass->expression.result_count; i++)
        if (pass->results[i].reach == FV_PER_ELEMENT)
            width = fv_width_for(op->outputs[pass->results[i].number], width);
    return width;
}

/* Other numbers than literals are arguments, so that changing one compiles nothing. */
static void print_term(fv_program *program, const fv_pass *pass, int number) {
    const fv_expression *e = &pass->expression;
    const fv_term *term = &e->terms[number];
    const uint16_t *from = term->arguments;
    if (term->kind == FV_DO_LOAD)
        fv_program_print(program, " LOAD(%d, %d, %s, %s)", number, from[0],
                         fv_dtype_name(pass->loads[from[0]].dtype),
                         reaches[pass->loads[from[0]].reach]);
    else if (term->kind != FV_DO_NUMBER)
        fv_program_print(program, " TERM(%d, %d, %d, %d, %s)", number, from[0], from[1], from[2],
                         term->kind == FV_DO_DIVIDE ? "quotient(a, b)" : meanings[term->kind]);
    else if (e->is_literal[from[0]] && isnormal(e->numbers[from[0]]))
        fv_program_print(program, " NUMBER(%d, %s)", number,
                         fv_number_text(e->numbers[from[0]]).text);
    else
        fv_program_print(program, " NUMBER(%d, GIVEN(%d))", number, from[0]);
}

static bool has_f16(const fv_access *places, int count) {
    for (int i = 0; i < count; i++)
        if (places[i].dtype == FV_F16) return true;
    return false;
}

void fv_print_terms(fv_program *program, const fv_pass *pass, int width) {
    const fv_expression *e = &pass->expression;
    fv_program_print(program, "#define HAS_F16 %d\n",
                     has_f16(pass->loads, e->tensor_count) ||
                         has_f16(pass->results, e->result_count));
    fv_program_print(program,
                     "#define WIDTH %d\n#define QUICK %d\n#define TERM_COUNT %d\n"
                     "#define NUMBER_COUNT %d\n#define LOADS(X)",
                     width, fv_pass_is_narrow(pass) && !pass->needs_exact_maths, e->term_count,
                     FV_MAX(e->number_count, 1));
    for (int i = 0; i < e->tensor_count; i++)
        fv_program_print(program, " X(%d, %s, %s)", i, fv_dtype_name(pass->loads[i].dtype),
                         reaches[pass->loads[i].reach]);
    fv_program_print(program, "\n#define RESULTS(X)");
    for (int i = 0; i < e->result_count; i++)
        fv_program_print(program, " X(%d, %s, %s, %d)", i, fv_dtype_name(pass->results[i].dtype),
                         reaches[pass->results[i].reach], e->results[i]);
    bool varies[FV_MAX_TERMS];
    fv_pass_find_varying(pass, varies);
    for (int varying = 0; varying < 2; varying++) {
        fv_program_print(program, "\n#define %s_TERMS", varying ? "VARYING" : "FIXED");
        for (int i = 0; i < e->term_count; i++)
            if (varies[i] == varying) print_term(program, pass, i);
    }
    fv_program_print(program, "\n");
}

fv_status fv_launch_terms(fv_context *ctx, const fv_op *op, const fv_pass *pass,
                          const fv_program *program, const char *kernel, int64_t groups,
                          const fv_launch_argument *arguments, int count) {
    const fv_expression *e = &pass->expression;
    _Static_assert(sizeof(fv_map_numbers) == sizeof e->numbers, "kernels see them all");
    void *addresses[2 * FV_MAX_LOADS];
    fv_launch_argument all[FV_MOST_ARGUMENTS];
    for (int i = 0; i < count; i++) all[i] = arguments[i];
    all[count++] = (fv_launch_argument){
        e->numbers, (size_t)FV_MAX(e->number_count, 1) * sizeof *e->numbers, FV_PASS_VALUE};
    for (int i = 0; i < e->tensor_count + e->result_count; i++) {
        addresses[i] = fv_address(i < e->tensor_count
                                      ? op->inputs[pass->loads[i].number]
                                      : op->outputs[pass->results[i - e->tensor_count].number]);
        all[count++] = (fv_launch_argument){&addresses[i], sizeof *addresses, FV_PASS_ADDRESS};
    }
    return fv_launch(ctx, program, kernel, groups, all, count);
}
