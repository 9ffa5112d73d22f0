/* A user's program, in C and in C++, with its model linked in. */
#include <fovea/fovea.h>

#include <string.h>

#if defined(FV_BUILDING_LIBRARY) || defined(_FILE_OFFSET_BITS)
#error "Fovea's own definitions have reached its user"
#endif

FV_BEGIN_C
extern const unsigned char model_bytes[];
extern const size_t model_bytes_size;
FV_END_C

int main(void) {
    const float x[] = {1, -2};
    float y[] = {0, 0};
    fv_layer *net = FV_SEQUENTIAL(fv_load_memory(model_bytes, model_bytes_size, NULL),
                                  fv_activation(FV_RELU, "alpha=2"));
    fv_status status = fv_predict(NULL, net, x, FV_SHAPE(1, 2), y, 2);
    if (status != FV_OK) fprintf(stderr, "%s\n", fv_error());
    fv_unref(net);
    return status == FV_OK && y[0] == 14 && y[1] == 30 && strcmp(fv_version(), FV_VERSION) == 0 ? 0
                                                                                                : 1;
}
