#include "core/pass.h"

#include "core/ops.h"

static void expect_map(const char *text, double at_two, double at_nan) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = VECTOR(2, NAN);
    FV_SCOPED fv_tensor *x = fv_tensor_to(ctx, host, FV_F64);
    FV_SCOPED fv_tensor *y = fv_tensor_empty_like(ctx, FV_F64, x);
    EXPECT_OK(
        FV_MAP(ctx, y, text, {"x", .tensor = x}, {"k", .number = 10}, {"s", .text = "x + 1"}));
    EXPECT_THAT(EXPECT_VALUES(y, 1e-15, at_two, at_nan), "in %s", text);
}

DEVICE_TEST(expressions_bind_as_in_arithmetic) {
    expect_map("k - x - 1 + k / x / 5 * -x", 5, NAN);
    expect_map("s * s", 9, NAN);
    expect_map("where(x + 1 >= 3, k, 1e-1) + (x < 2)", 10, 0.1);
    expect_map("min(x, 1) + max(1, x)", 3, NAN);
}

static fv_status parse(const char *text) {
    fv_expression expression;
    return fv_expression_parse(&expression, text, &(fv_operand){.name = "x"}, 1);
}

TEST(a_bad_expression_is_shown_with_its_column) {
    EXPECT_FAILS(parse("x +"), FV_ERROR_ARGUMENT, "expected a value at column 4");
    EXPECT_FAILS(parse("(x"), FV_ERROR_ARGUMENT, "expected `)`");
    EXPECT_FAILS(parse("x x"), FV_ERROR_ARGUMENT, "expected an operator");
    EXPECT_FAILS(parse("y"), FV_ERROR_ARGUMENT, "unknown name");
    EXPECT_FAILS(parse("min(x)"), FV_ERROR_ARGUMENT, "expected a comma");
    EXPECT_FAILS(parse("1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1"), FV_ERROR_ARGUMENT, "too many numbers");
}
