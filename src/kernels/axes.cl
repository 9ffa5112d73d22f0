/* Finding a strided tensor's elements. `rank` is a constant, so these loops unroll. */

typedef struct coordinates {
    position at[8];
} coordinates;

SHARED_FUNCTION coordinates coordinates_of(const fv_axes *axes, int rank, position index) {
    coordinates place;
#pragma unroll
    for (int axis = rank - 1; axis > 0; axis--) {
        place.at[axis] = index % (position)axes->dims[axis];
        index /= (position)axes->dims[axis];
    }
    place.at[0] = index;
    return place;
}

SHARED_FUNCTION position offset_of(const fv_axes *axes, int rank, int tensor, coordinates place) {
    position offset = 0;
#pragma unroll
    for (int axis = 0; axis < rank; axis++)
        offset += place.at[axis] * (position)axes->strides[tensor][axis];
    return offset;
}
