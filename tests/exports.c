/* What the libraries offer to the linker, as nm lists it. */
#include "exports.h"

#include <glob.h>
#include <string.h>

enum { LINE_SIZE = 512 };

static void add_name(fv_dict *names, const char *name) {
    FV_SCOPED fv_dict *mark = fv_dict_new();
    EXPECT_OK(fv_dict_put(names, name, mark));
}

/* In a declaration, the name is the word before the first parenthesis. */
static void add_declared(fv_dict *names, FILE *header) {
    bool in_declaration = false;
    for (char line[LINE_SIZE]; fgets(line, sizeof line, header);) {
        in_declaration |= strncmp(line, "FV_API ", strlen("FV_API ")) == 0;
        char *name = strchr(line, '(');
        if (!in_declaration || !name) continue;
        *name = '\0';
        while (name > line && name[-1] != ' ' && name[-1] != '*') name--;
        add_name(names, name);
        in_declaration = false;
    }
}

fv_dict *test_public_functions(void) {
    fv_dict *names = fv_dict_new();
    glob_t headers = {0};
    EXPECT(glob(SOURCE_FOLDER "/include/fovea/*.h", 0, NULL, &headers) == 0);
    for (size_t i = 0; i < headers.gl_pathc; i++) {
        FILE *header = fopen(headers.gl_pathv[i], "r");
        EXPECT(header);
        if (!header) continue;
        add_declared(names, header);
        fclose(header);
    }
    globfree(&headers);
    return names;
}

/* Names that start with an underscore belong to the compiler. */
static fv_dict *defined_names(const char *command) {
    fv_dict *names = fv_dict_new();
    FILE *listing = popen(command, "r");
    for (char line[LINE_SIZE], name[LINE_SIZE]; listing && fgets(line, sizeof line, listing);)
        if (sscanf(line, "%*s %*c %s", name) == 1 && name[0] != '_') add_name(names, name);
    EXPECT_THAT(listing && pclose(listing) == 0, "`%s` failed", command);
    EXPECT(fv_dict_has(names, "fv_eval"));
    return names;
}

static void expect_all_among(const fv_dict *names, const fv_dict *others, const char *complaint) {
    for (int64_t i = 0; i < fv_dict_count(names); i++)
        EXPECT_THAT(fv_dict_has(others, fv_dict_name(names, i)), "%s %s", fv_dict_name(names, i),
                    complaint);
}

TEST(the_shared_library_exports_the_public_functions_and_nothing_else) {
    FV_SCOPED fv_dict *declared = test_public_functions();
    FV_SCOPED fv_dict *exported =
        defined_names("nm --dynamic --defined-only '" BUILD_FOLDER "/libfovea.so'");
    expect_all_among(declared, exported, "is declared but not exported");
    expect_all_among(exported, declared, "is exported but not declared");
}

TEST(the_static_library_cannot_clash_with_the_names_of_its_host) {
    FV_SCOPED fv_dict *names =
        defined_names("nm --extern-only --defined-only '" BUILD_FOLDER "/libfovea.a'");
    for (int64_t i = 0; i < fv_dict_count(names); i++)
        EXPECT_THAT(strncmp(fv_dict_name(names, i), "fv_", 3) == 0, "%s lacks the prefix fv_",
                    fv_dict_name(names, i));
}
