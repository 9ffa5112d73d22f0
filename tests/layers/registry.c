#include "core/pass.h"

#include "layers/built_in.h"

/* A registered class stays, and other tests run every one there is: so this one is a real layer. */
static fv_layer_class copy_of_softmax(void) {
    fv_layer_class class = fv_softmax_class;
    class.type = "softmax_again";
    return class;
}

TEST(a_registered_class_is_made_by_its_type) {
    fv_layer_class class = copy_of_softmax();
    REQUIRE_OK(fv_register_layer(&class));
    EXPECT_OK(fv_register_layer(&class));
    class.eval = NULL; /* the registry has a copy */
    PASS(p, fv_layer_new("softmax_again", "dim=0"), NULL, VECTOR(7, 7));
    EXPECT_VALUES(p.y, 0, 0.5, 0.5);
    int listed = 0;
    for (int i = 0; fv_registered_layer(i); i++)
        listed += strcmp(fv_registered_layer(i)->type, "softmax_again") == 0;
    EXPECT(listed == 1 && !fv_registered_layer(-1));
}

#define EXPECT_REFUSED(change, code, words)                                                        \
    do {                                                                                           \
        fv_layer_class class = copy_of_softmax();                                                  \
        change;                                                                                    \
        EXPECT_FAILS(fv_register_layer(&class), code, words);                                      \
    } while (0)

TEST(an_unusable_class_is_refused_with_its_cause) {
    const fv_option reserved[] = {{.name = "from", FV_OPTION_INT}, {0}};
    const fv_option bad_default[] = {{.name = "size", FV_OPTION_INT, .initial = "big"}, {0}};
    EXPECT_REFUSED(class.type = "dense", FV_ERROR_STATE, "another class has that type");
    EXPECT_REFUSED(class.size = 0, FV_ERROR_ARGUMENT, "its `size`");
    EXPECT_REFUSED(class.accumulate = NULL, FV_ERROR_ARGUMENT, "both `eval` and `accumulate`");
    EXPECT_REFUSED(class.min_inputs = (class.max_inputs = 1) + 1, FV_ERROR_ARGUMENT,
                   "is less than");
    EXPECT_REFUSED(class.settings_size = 1, FV_ERROR_ARGUMENT, "\"dim\" lies outside");
    EXPECT_REFUSED(class.flags = 1 << 20, FV_ERROR_ARGUMENT, "does not know");
    EXPECT_REFUSED(class.size = 1 << 20, FV_ERROR_ARGUMENT, "does not know");
    EXPECT_REFUSED(class.options = reserved, FV_ERROR_ARGUMENT, "\"from\" is reserved");
    EXPECT_REFUSED(class.options = bad_default, FV_ERROR_OPTION, "size must be a whole number");
}

TEST(an_unusable_weight_is_refused_with_its_cause) {
    fv_declaration declared = {0};
    fv_shape one = FV_SHAPE(1);
    EXPECT_OK(fv_declare_weight(&declared, "w", one, FV_INIT_NORMAL, 1, 0));
    EXPECT_FAILS(fv_declare_weight(&declared, "w", one, FV_INIT_NORMAL, 1, 0), FV_ERROR_ARGUMENT,
                 "weight \"w\": it is declared twice");
    EXPECT_FAILS(fv_declare_weight(&declared, "v", FV_SHAPE(0), FV_INIT_NORMAL, 1, 0),
                 FV_ERROR_SHAPE, "no elements");
    EXPECT_FAILS(fv_declare_weight(&declared, "v", one, FV_INIT_NORMAL, NAN, 0), FV_ERROR_ARGUMENT,
                 "initial value");
    fv_declaration_free(&declared);
}
