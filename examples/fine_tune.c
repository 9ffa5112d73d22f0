/* Gives a pretrained ResNet or ViT a new head, and trains only that on a folder of images by class.
 *
 *     fine_tune serialized/resnet18.json model.safetensors FOLDER tuned.safetensors [EPOCHS]
 *     classify tuned.safetensors - IMAGE */
#include <fovea/fovea.h>

#include <stdlib.h>

/* Ends the program with the complaint, or for NULL with the library's last error. */
static void need(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "fine_tune: %s\n", complaint ? complaint : fv_error());
    exit(1);
}

static void replace_head(fv_layer *net, const fv_data *images) {
    const char *name = fv_layer_find(net, "fc") ? "fc" : "head"; /* a ResNet's, or ViT's */
    double features;
    need(fv_layer_get_number(fv_layer_find(net, name), "in_features", &features) == FV_OK, NULL);
    fv_layer *head = fv_dense((int64_t)features, fv_data_class_count(images), NULL);
    need(fv_freeze(net, "*") == FV_OK && fv_layer_replace_take(net, name, head) == FV_OK, NULL);
    need(fv_layer_set_meta(net, fv_data_meta(images)) == FV_OK, NULL); /* with the class names */
}

static void train(fv_context *ctx, fv_layer *net, fv_data *images, int64_t epochs) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    fv_data *training;
    need(fv_data_split(images, 0.2, 0, &training, &options.validation) == FV_OK, NULL);
    options.epochs = epochs;
    options.batch = 16;
    options.progress = stderr;
    options.optimizer = fv_adamw(net, "lr=0.003");
    need(fv_fit(ctx, net, training, &options) == FV_OK, NULL);
    fv_unref(options.optimizer);
    fv_unref(options.validation);
    fv_unref(training);
}

int main(int argc, char **argv) {
    int64_t epochs = argc == 6 ? strtoll(argv[5], NULL, 10) : 3;
    need((argc == 5 || argc == 6) && epochs > 0,
         "usage: fine_tune MODEL WEIGHTS FOLDER OUT.safetensors [EPOCHS]");
    fv_context *ctx = fv_context_new(NULL);
    fv_layer *net = fv_load(argv[1], NULL);
    need(ctx && fv_load_weights(net, argv[2]) == FV_OK, NULL);

    /* The model's meta says how to resize, crop and normalise. */
    fv_data *images = fv_data_from_images(argv[3], fv_layer_meta(net), NULL);
    need(images, NULL);
    fprintf(stderr, "%lld images of %lld classes, on %s\n", (long long)fv_data_size(images),
            (long long)fv_data_class_count(images), fv_context_device(ctx));

    replace_head(net, images);
    train(ctx, net, images, epochs);
    need(fv_save(net, argv[4]) == FV_OK, NULL);
    printf("saved to %s\n", argv[4]);

    fv_unref(images);
    fv_unref(net);
    fv_unref(ctx);
    return 0;
}
