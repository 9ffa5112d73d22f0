#include "core/pass.h"

#include "core/dtype.h"

/* For each pair of neighbours: both survive, and a value between goes to the nearer or the even. */
static int count_wrong_roundings(float (*widen)(uint16_t), uint16_t (*narrow)(float),
                                 int infinity) {
    int wrong = 0;
    for (int bits = 0; bits + 1 < infinity; bits++) {
        float low = widen((uint16_t)bits), high = widen((uint16_t)(bits + 1));
        float middle = low + (high - low) / 2;
        wrong += !(low < high) || narrow(low) != bits || narrow(-low) != (bits | 0x8000) ||
                 narrow(middle) != bits + bits % 2 || narrow(nextafterf(middle, low)) != bits ||
                 narrow(nextafterf(middle, high)) != bits + 1;
    }
    return wrong;
}

TEST(every_f16_rounds_to_nearest_and_ties_to_even) {
    EXPECT(fv_from_f16(0x3c00) == 1 && fv_from_f16(1) == 0x1p-24F && fv_from_f16(0x7bff) == 65504);
    EXPECT(count_wrong_roundings(fv_from_f16, fv_to_f16, 0x7c00) == 0);
}

TEST(every_bf16_rounds_to_nearest_and_ties_to_even) {
    EXPECT(fv_from_bf16(0x3f80) == 1 && fv_from_bf16(0xc040) == -3);
    EXPECT(count_wrong_roundings(fv_from_bf16, fv_to_bf16, 0x7f80) == 0);
}

TEST(a_nan_with_only_low_bits_stays_a_nan) {
    float nan = fv_float_from_bits(0x7f800001);
    EXPECT(isnan(fv_from_bf16(fv_to_bf16(nan))) && isnan(fv_from_f16(fv_to_f16(nan))));
}
