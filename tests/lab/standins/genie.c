/* Stand-in for genie-t2t-run. Its script is in the first context binary. */
#include "standin.h"

static int fail(const char *why) {
    printf("[ERROR] \"%s\"\n", why);
    fprintf(stderr, "Failed to create the dialog.\n");
    return 1;
}

static const char *trouble_with(const char *config) {
    const char *bins = json_at(config, "ctx-bins");
    if (!config || *config != '{' || !bins) return "Invalid config";
    for (int first = 1; *(bins += strcspn(bins, "\"]")) == '"'; first = 0) {
        char *name = unescaped(bins + 1, '"');
        if (!exists(name)) return text_of("NSPModel: Can't access model file : %s", name);
        if (first) load_script(name);
        bins = strchr(bins + 1, '"') + 1;
    }
    if (!exists(json_text(config, "path", ""))) return "Unable to open the tokenizer file";
    const char *extensions = read_file(json_text(config, "extensions", ""));
    if (!extensions || *extensions != '{') return "Unable to parse the backend extensions file";
#ifdef _WIN32
    if (json_number(config, "use-mmap", 0)) return "Invalid QnnHtp config: use-mmap on Windows";
#endif
    const char *libraries[] = {LIBRARY("Genie"), LIBRARY("QnnHtp"), LIBRARY("QnnSystem"),
                               LIBRARY("QnnHtpNetRunExtensions")};
    for (int index = 0; index < 4; index++)
        if (!has_library(libraries[index])) return text_of("Unable to load %s", libraries[index]);
    return qnn_trouble(getenv("ADSP_LIBRARY_PATH")) ? "Failed to create device: 14001" : NULL;
}

static void write_profile(const char *path, int read, int written) {
    FILE *file = fopen(path, "w");
    fprintf(file,
            "{\"components\": [{\"type\": \"dialog\", \"events\": [\n"
            "{\"type\": \"GenieDialog_create\", \"init-time\": {\"value\": 450000, \"unit\": \"us\"}},\n"
            "{\"type\": \"GenieDialog_query\", \"num-prompt-tokens\": {\"value\": %d, \"unit\": \"\"},\n"
            "\"prompt-processing-rate\": {\"value\": 400.0, \"unit\": \"toks/sec\"},\n"
            "\"time-to-first-token\": {\"value\": %d, \"unit\": \"us\"},\n"
            "\"num-generated-tokens\": {\"value\": %d, \"unit\": \"\"},\n"
            "\"token-generation-rate\": {\"value\": 20.0, \"unit\": \"toks/sec\"}}]}]}\n",
            read, read * 2500, written);
    fclose(file);
}

int main(int argc, char **argv) {
    const char *wrong = unknown_flag(argv, " -c --config -p --prompt_file --profile --log ", "");
    if (wrong) return fprintf(stderr, "Unknown option: %s\n", wrong), 1;
    const char *config = read_file(flag(argv, "-c", "")), *profile = flag(argv, "--profile", NULL);
    const char *prompt = flag(argv, "-p", read_file(flag(argv, "--prompt_file", "")));
    if (!prompt || (profile && exists(profile))) return fprintf(stderr, "Invalid arguments\n"), 1;
    puts("Using libGenie.so version 1.17.0\n");
    if (trouble_with(config)) return fail(trouble_with(config));
    if (told("log")) puts(told("log"));
    crash_if("loading");
    puts("[INFO]  \"Using create From Binary\"");
    puts("[INFO]  \"Allocated total size = 1048576 across 2 buffers\"");
    check_prompt(prompt);
    printf("[PROMPT]: %s\n\n[BEGIN]: ", prompt);
    int greedy = json_number(config, "top-k", 40) == 1;
    int written = generate(stdout, json_number(config, "max-num-tokens", 4096), greedy);
    puts(ended_by_itself ? "[END]" : "");
    if (profile) write_profile(profile, count_tokens(prompt), written);
    return exit_status();
}
