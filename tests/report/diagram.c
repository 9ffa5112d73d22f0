/* The diagram's boxes, links and limits. */
#include "check/specimen.h"
#include "report/pages.h"

TEST(branches_nesting_sharing_and_shapes_are_drawn) {
    fv_layer *network = FV_NETWORK(
        "inputs=[x, label], output=loss, tie={head.weight=fc.weight}", fv_dense(3, 3, "name=fc"),
        FV_NETWORK("name=block", fv_activation(FV_TANH, NULL), fv_concat("from=[0, input]")),
        fv_same_as("fc", "from=x"), fv_dense(3, 3, "name=head"),
        fv_cross_entropy("name=loss, from=[block, label]"), fv_flatten("from=head"));
    FV_SCOPED fv_buffer *page = page_of(network, "2,3 2", BRIEF, FV_OK);
    EXPECT_IN(page, "<b>label</b> </span><span class=\"shape\">integers [2]");
    EXPECT_IN(page, " open><summary><span class=\"title\"><span><b>block</b> network</span>"
                    "<span class=\"shape\">[2, 6]");
    EXPECT_IN(page, "the same layer as fc");
    EXPECT_IN(page, "weight is tied to fc.weight");
    EXPECT_IN(page, "The output is that of <b>loss</b>");
    EXPECT_NOT_IN(page, "id=\"fault\"");
    /* x to fc and to its repeat share a lane; then block, label and head to their readers. */
    const char *links[] = {"2/3;--lane:1", "2/5;--lane:1", "5/7;--lane:3", "3/7;--lane:2",
                           "7/8;--lane:1"};
    for (int i = 0; i < FV_LENGTH(links); i++) EXPECT_IN(page, links[i]);
    EXPECT(count_in(page, "class=\"link\"") == FV_LENGTH(links) + 1);
    EXPECT(count_in(page, "class=\"row fed\"") == 4);
}

/* Of identities, but for a fault that stops the checks early. */
static fv_layer *chain(int length, int fault_at) {
    FV_SCOPED_MEMORY fv_layer **layers = fv_alloc((size_t)length * sizeof(fv_layer *));
    for (int i = 0; layers && i < length; i++)
        layers[i] = i == fault_at ? specimen_new("fault=clobbers_weight") : fv_flatten(NULL);
    return fv_network(NULL, layers, length);
}

TEST(a_long_network_shows_its_ends_and_its_fault) {
    FV_SCOPED fv_buffer *page = page_of(chain(300, 100), "2,3", BRIEF, FV_ERROR_CHECK);
    EXPECT_IN(page, "<div class=\"box fault\"><span class=\"title\"><span><b>100</b>");
    EXPECT_IN(page, ">19 layers not drawn");
    EXPECT_IN(page, ">189 layers not drawn");
    EXPECT_IN(page, "<b>299</b>");
    EXPECT(count_in(page, "</b> flatten") == 300 - 1 - 19 - 189);
}

TEST(a_large_network_is_folded_but_for_the_way_to_its_fault) {
    enum { BLOCKS = 30 };
    fv_layer *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) blocks[i] = chain(40, i == 1 ? 3 : -1);
    FV_SCOPED fv_buffer *page =
        page_of(fv_network(NULL, blocks, BLOCKS), "2,3", BRIEF, FV_ERROR_CHECK);
    EXPECT(count_in(page, "<details") == BLOCKS && count_in(page, " open>") == 1);
    EXPECT_IN(page, "suspect\" open><summary><span class=\"title\"><span><b>1</b>");
    EXPECT(count_in(page, "id=\"fault\"") == 1);
    EXPECT_IN(page, "Not drawn, to keep the page small");
    EXPECT(count_in(page, "</b> flatten") < 600);
}
