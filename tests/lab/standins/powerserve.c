/* Stand-in for powerserve-run and powerserve-perplexity-test, by the name that it is run under.
 * Its script is in the compiled graph, or with --no-qnn in the weights. Errors end in SIGABRT. */
#include "standin.h"

static const char *hparams;
static int context;

static void require(int holds, const char *what) {
    if (holds) return;
    fflush(NULL);
    fprintf(stderr, "[ERROR] Assertion failed: %s\n", what);
    abort();
}

static char *needed(const char *folder, const char *name) {
    char *path = text_of("%s/%s", folder, name), *content = read_file(path);
    require(content != NULL, text_of("failed to open %s", path));
    return content;
}

static void start_qnn(const char *model, const char *libraries) {
    const char *qnn = text_of("%s/qnn", model), *config = needed(qnn, "config.json");
    const char *graph = json_text(config, "model_path", "");
    needed(libraries, "libQnnHtp.so"), needed(libraries, "libQnnSystem.so");
    printf("[INFO ] QNN core API version: 2.22.0\n[INFO ] QNN backend API version: 5.29.0\n");
    printf("[INFO ] Load model standin from %s\n[INFO ] Loading \"%s\"...\n", qnn, graph);
    for (const char *at = config; (at = strstr(at, "\"model_path\"")); at++)
        needed(qnn, json_text(at, "model_path", ""));
    needed(qnn, "kv/layer_0_key_0.raw"), needed(qnn, "kv/layer_1_value_1.raw");
    load_script(text_of("%s/%s", qnn, graph));
    /* It overwrites ADSP_LIBRARY_PATH with this folder. */
    if (qnn_trouble(libraries)) printf("QnnDsp %s", qnn_trouble(libraries));
    require(!qnn_trouble(libraries), "failed to create QNN device");
    context = json_number(config, "cache_size", 0);
}

static void load(char **argv) {
    const char *work = flag(argv, "-d", ""), *workspace = needed(work, "workspace.json");
    const char *model = text_of("%s/%s", work, json_text(workspace, "model_main", ""));
    hparams = needed(work, json_text(workspace, "hparams_config", ""));
    context = json_number(needed(model, "model.json"), "n_ctx", 0);
    needed(model, "vocab.gguf"), needed(model, "ggml/weights.gguf");
    load_script(text_of("%s/ggml/weights.gguf", model));
    printf("[INFO ] Compiled on: Jan  1 2026 at 00:00:00\n[INFO ] Load model qwen2 ...\n");
    int on_npu = !told("cpu-build");
    for (char **word = argv; *word; word++) on_npu &= !same(*word, "--no-qnn");
    if (on_npu) start_qnn(model, flag(argv, "--lib-folder", text_of("%s/qnn_libs", work)));
    if (told("log")) puts(told("log"));
    crash_if("loading");
}

static void echo_without_special_tokens(const char *prompt) {
    for (const char *end; *prompt; prompt++)
        if (!strncmp(prompt, "<|", 2) && (end = strstr(prompt, "|>"))) prompt = end + 1;
        else putchar(*prompt);
}

static void run(char **argv, const char *prompt) {
    int limit = atoi(flag(argv, "-n", "16"));
    printf("[INFO ] prompt      : \"%.*s...\"\n", (int)strcspn(prompt, "\n"), prompt);
    printf("[INFO ] n_predicts  : %d\n[INFO ] n_threads   : 4\n[INFO ] batch_size   : 128\n", limit);
    check_prompt(prompt);
    echo_without_special_tokens(prompt);
    require(json_number(hparams, "temperature", 0.8) > 0, "m_temperature > 0");
    int written = generate(stdout, limit - 1, json_number(hparams, "top_k", 40) == 1);
    printf("%s\n[INFO ] prefill time: 0.05 s\n[INFO ] prefill speed (%d tokens): 400 tokens/s\n"
           "[INFO ] decode speed (%d tokens): 20 tokens/s\n[INFO ] total speed: 80 tokens/s\n",
           ended_by_itself ? "[end of text]" : "", count_tokens(prompt) - 1, written);
}

static void score(char **argv, int tokens) {
    int batch = atoi(flag(argv, "-b", "128"));
    printf("[INFO ] dataset: %d tokens\n[INFO ] batch_size  : %d\n", tokens, batch);
    require(tokens >= batch * 18, "n_tokens >= batch_size * PPL_START_ID");
    require(tokens <= context, "the KV cache is full");
    for (int done = 18 * batch; done <= tokens; done += batch)
        printf("[INFO ] ppl %d: %s\n", done - 17 * batch - 1, done + batch > tokens ? "12.5" : "40");
}

int main(int argc, char **argv) {
    const char *wrong = unknown_flag(argv, " -d -f -p -n -t -b -m --lib-folder ", " --no-qnn ");
    if (wrong) return fprintf(stderr, "The following argument was not expected: %s\n", wrong), 109;
    const char *prompt = flag(argv, "-p", read_file(flag(argv, "-f", "")));
    require(prompt != NULL, "failed to open prompt file");
    load(argv);
    if (strstr(argv[0], "perplexity-test")) score(argv, count_tokens(prompt));
    else run(argv, prompt);
    return exit_status();
}
