#include "core/pass.h"

#include <stdio.h>

TEST(a_dictionary_keeps_its_order_as_it_grows) {
    FV_SCOPED fv_dict *dict = fv_dict_new();
    for (int i = 0; i < 1000; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i % 500);
        FV_SCOPED fv_tensor *tensor = ZEROS(i);
        REQUIRE_OK(fv_dict_put(dict, name, tensor));
    }
    EXPECT(fv_dict_count(dict) == 500 && fv_live_objects("tensor") == 500);
    for (int i = 0; i < 500; i++)
        EXPECT(fv_tensor_count(fv_dict_tensor(dict, fv_dict_name(dict, i))) == 500 + i);
}

TEST(a_missing_or_mistaken_entry_is_named) {
    FV_SCOPED fv_dict *dict = fv_dict_new();
    FV_SCOPED fv_tensor *tensor = ZEROS(1);
    REQUIRE_OK(fv_dict_put(dict, "target", tensor));
    EXPECT(fv_dict_has(dict, "target") && !fv_dict_has(dict, "targe"));
    EXPECT_NULL(fv_dict_tensor(dict, "traget"), FV_ERROR_ARGUMENT, "did you mean \"target\"?");
    EXPECT_NULL(fv_dict_parameter(dict, "target"), FV_ERROR_ARGUMENT, "got a tensor");
    EXPECT_NULL(fv_dict_name(dict, 1), FV_ERROR_ARGUMENT, "entry 1 is out of range");
}

TEST(a_new_name_may_be_part_of_one_that_the_dictionary_lent) {
    static const char name[] = "module.backbone.block.conv.weight";
    FV_SCOPED fv_dict *dict = fv_dict_new();
    FV_SCOPED fv_tensor *tensor = ZEROS(1);
    REQUIRE_OK(fv_dict_put(dict, name, tensor));
    for (int i = 1; name[i]; i++) {
        REQUIRE_OK(fv_dict_put(dict, fv_dict_name(dict, 0) + i, tensor));
        EXPECT_TEXT(fv_dict_name(dict, i), name + i);
    }
}
