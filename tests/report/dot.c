#include "core/pass.h"
#include "io/files.h"

TEST(a_graph_has_inputs_clusters_and_an_edge_for_each_use) {
    FV_SCOPED fv_layer *net = model_from_text(
        "{\"fovea\": 1, \"type\": \"network\", \"inputs\": [\"x\", \"y\"], \"layers\": ["
        "{\"name\": \"block\", \"type\": \"network\", \"layers\": ["
        " {\"name\": \"a\\\"&\\\\\", \"type\": \"dense\", \"in_features\": 2, \"out_features\": "
        "3}]},"
        "{\"name\": \"sum\", \"type\": \"add\", \"from\": [\"block\", \"y\"]}]}");
    FV_SCOPED fv_buffer *graph = fv_layer_dot(net, "4,2 1,3");
    REQUIRE(graph);
    EXPECT_TEXT(fv_buffer_data(graph), "digraph model {\n"
                                       "  node [shape=box, style=rounded];\n"
                                       "  n0 [shape=ellipse, label=\"x\"];\n"
                                       "  n1 [shape=ellipse, label=\"y\"];\n"
                                       "  subgraph cluster_0 {\n"
                                       "  label=\"block\";\n"
                                       "  n2 [label=\"a\\\"&amp;\\\\\\ndense\"];\n"
                                       "  }\n"
                                       "  n3 [label=\"sum\\nadd\"];\n"
                                       "  n4 [shape=ellipse, label=\"output\"];\n"
                                       "  n0 -> n2 [label=\" [4, 2]\"];\n"
                                       "  n2 -> n3 [label=\" [4, 3]\"];\n"
                                       "  n1 -> n3 [label=\" [1, 3]\"];\n"
                                       "  n3 -> n4 [label=\" [4, 3]\"];\n"
                                       "}\n");
}

TEST(a_lone_layer_is_drawn_without_shapes) {
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_buffer *graph = fv_layer_dot(loss, NULL);
    REQUIRE(graph);
    EXPECT(strstr(fv_buffer_data(graph), "n2 [label=\"cross_entropy\"];\n"));
    EXPECT(strstr(fv_buffer_data(graph), "  n0 -> n2;\n  n1 -> n2;\n  n2 -> n3;\n}\n"));
}
