/* A stand-in for a language model program, for the lab's Windows box. It is no language model:
 * its replies are fixed. Its rates are those of real, timed arithmetic over the model file, and its
 * perplexity is that of a byte bigram model that learns as it reads. MODEL is any file that is not
 * empty.
 *
 *   standin_llm generate MODEL PROMPT MAX_TOKENS        a token is a word
 *   standin_llm generate-file MODEL PROMPT_FILE MAX_TOKENS
 *       stdout  <reply>The capital of France is Paris.</reply>
 *       stderr  load 0.52 ms
 *               prefill 6 tokens 812.40 tok/s
 *               decode 6 tokens 205.11 tok/s
 *               first token 12.30 ms
 *   standin_llm bench MODEL PROMPT_TOKENS MAX_TOKENS    the same stderr, with exactly those counts
 *   standin_llm perplexity MODEL TEXT_FILE
 *       stdout  PPL = 14.2031
 *
 * Modes for tests. Each can also be given as the PROMPT, after a `!`, as in "!exit 3".
 *   echo ARG...   each argument as UTF-8, followed by a NUL
 *   env NAME      that variable's value
 *   exit N        N may be hexadecimal
 *   crash         0xC0000005 and no output
 *   hang
 *   spawn         start a child that starts another, and hang like them
 *   orphan        start those children, and exit
 *   flood         print for ever
 *   memory MIB    hold that much for 0.3 s
 */
#define __USE_MINGW_ANSI_STDIO 1
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <stdio.h>
#include <windows.h>

typedef struct { unsigned char *bytes; size_t size; } Data;

static double now_ms(void) {
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    return 1e3 * count.QuadPart / rate.QuadPart;
}

static char *utf8(const WCHAR *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *bytes = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, size, NULL, NULL);
    return bytes;
}

static Data read_file(const WCHAR *path, const char *what) {
    FILE *file = _wfopen(path, L"rb");
    Data data = {NULL, file ? _filelengthi64(_fileno(file)) : 0};
    data.bytes = calloc(data.size + 1, 1);
    if (!data.size || fread(data.bytes, 1, data.size, file) != data.size) {
        fprintf(stderr, "error: failed to load %s '%s'\n", what, utf8(path));
        exit(1);
    }
    fclose(file);
    return data;
}

static void compute(Data model, int rounds) {
    static volatile unsigned state;
    for (size_t step = 0; step < rounds * 100000u; step++)
        state = state * 31 + model.bytes[step % model.size];
}

static void start_self(const WCHAR *mode) {
    WCHAR self[MAX_PATH], line[MAX_PATH + 32];
    GetModuleFileNameW(NULL, self, MAX_PATH);
    wsprintfW(line, L"\"%s\" %s", self, mode);
    STARTUPINFOW start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(self, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) exit(1);
}

static int test_mode(int count, WCHAR **words) {
    const WCHAR *mode = words[0], *argument = count > 1 ? words[1] : L"0";
    if (!wcscmp(mode, L"echo")) {
        for (int i = 1; i < count; i++) printf("%s%c", utf8(words[i]), 0);
    } else if (!wcscmp(mode, L"env")) {
        if (!_wgetenv(argument)) return 1;
        fputs(utf8(_wgetenv(argument)), stdout);
    } else if (!wcscmp(mode, L"exit")) {
        return wcstoul(argument, NULL, 0);
    } else if (!wcscmp(mode, L"crash")) {
        *(volatile int *)NULL = 0;
    } else if (!wcscmp(mode, L"hang")) {
        Sleep(INFINITE);
    } else if (!wcscmp(mode, L"spawn") || !wcscmp(mode, L"child")) {
        start_self(*mode == L's' ? L"child" : L"hang");
        Sleep(INFINITE);
    } else if (!wcscmp(mode, L"orphan")) {
        start_self(L"child");
    } else if (!wcscmp(mode, L"flood")) {
        static char line[1 << 16];
        memset(line, 'x', sizeof line - 1);
        for (;;) puts(line);
    } else if (!wcscmp(mode, L"memory")) {
        size_t size = (size_t)_wtoi(argument) << 20;
        volatile char *block = malloc(size);
        for (size_t at = 0; at < size; at += 4096) block[at] = 1;
        Sleep(300);
    } else {
        fprintf(stderr, "error: unknown mode '%s'\n", utf8(mode));
        return 2;
    }
    return 0;
}

static int count_words(const char *text) {
    int words = 1;
    for (; *text; text++) words += *text == ' ';
    return words;
}

static void infer(Data model, int prompt_tokens, int tokens) {
    double started = now_ms(), first = 0;
    for (int i = 0; i < prompt_tokens; i++) compute(model, 2);
    double read = now_ms();
    for (int i = 0; i < tokens; i++) {
        compute(model, 8);
        if (!i) first = now_ms();
    }
    double ended = now_ms();
    fprintf(stderr, "prefill %d tokens %.2f tok/s\n", prompt_tokens, 1e3 * prompt_tokens / (read - started));
    fprintf(stderr, "decode %d tokens %.2f tok/s\n", tokens, 1e3 * tokens / (ended - read));
    fprintf(stderr, "first token %.2f ms\n", first - started);
}

static int generate(Data model, const char *prompt, int max_tokens) {
    if (*prompt == '!') {
        WCHAR line[256] = {0};
        int count;
        MultiByteToWideChar(CP_UTF8, 0, prompt + 1, -1, line, 255);
        WCHAR **words = CommandLineToArgvW(line, &count);
        return test_mode(count, words);
    }
    const char *reply = strstr(prompt, "capital of France")
        ? "The capital of France is Paris."
        : "I am a stand-in for a language model, and I know only the capital of France.";
    int tokens = min(count_words(reply), max_tokens), length = 0;
    for (int left = tokens; reply[length] && (reply[length] != ' ' || --left);) length++;
    infer(model, count_words(prompt), tokens);
    printf("<reply>%.*s</reply>\n", length, reply);
    return 0;
}

static void perplexity(Data text) {
    static unsigned pairs[256][256], firsts[256];
    double surprise = 0;
    for (size_t i = 1; i < text.size; i++) {
        unsigned char before = text.bytes[i - 1], next = text.bytes[i];
        surprise -= log((pairs[before][next]++ + 0.02) / (firsts[before]++ + 0.02 * 256));
    }
    printf("PPL = %.4f\n", exp(surprise / (text.size - 1)));
}

int wmain(int count, WCHAR **words) {
    _setmode(1, _O_BINARY);
    if (count < 2) return 2;
    const WCHAR *mode = words[1];
    BOOL scores = !wcscmp(mode, L"perplexity"), benches = !wcscmp(mode, L"bench");
    if (!scores && !benches && wcsncmp(mode, L"generate", 8)) return test_mode(count - 1, words + 1);
    if (count < (scores ? 4 : 5)) return 2;

    fputs("standin_llm: a stand-in, not a language model\n", stderr);
    double started = now_ms();
    Data model = read_file(words[2], "model");
    fprintf(stderr, "load %.2f ms\n", now_ms() - started);
    if (scores) perplexity(read_file(words[3], "text"));
    else if (benches) infer(model, _wtoi(words[3]), _wtoi(words[4]));
    else if (mode[8]) return generate(model, (char *)read_file(words[3], "prompt").bytes, _wtoi(words[4]));
    else return generate(model, utf8(words[3]), _wtoi(words[4]));
    return 0;
}
