/* What the stand-in runners share. No model runs: a word is a token, and the figures are fixed.
 *
 * One of the model's files ends with a script: the line "@standin", then lines of "KEY VALUE",
 * with \n and \\ as escapes in the value.
 *   reply   the text to generate          prompt  fail unless this is what the model is given
 *   arch    the Hexagon arch, such as 75  log     printed while loading
 *   amid    printed after the first word  exit    the status, once all is printed
 *   crash   "loading" or "generating"     logcat  log there, as an Android build may
 */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef _WIN32
#define LIBRARY(stem) stem ".dll"
#define SEARCH_PATH "PATH"
#define SEPARATOR ";"
#else
#define LIBRARY(stem) "lib" stem ".so"
#define SEARCH_PATH "LD_LIBRARY_PATH"
#define SEPARATOR ":"
#endif

static const char *script = "";
static size_t size_read;

static char *text_of(const char *form, ...) {
    va_list values, again;
    va_start(values, form);
    va_copy(again, values);
    size_t size = vsnprintf(NULL, 0, form, values) + 1;
    char *text = malloc(size);
    vsnprintf(text, size, form, again);
    return text;
}

static int same(const char *one, const char *other) { return one && other && !strcmp(one, other); }

/* NULL for a file that is not there. */
static char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    fseek(file, 0, SEEK_END);
    long size = ftell(file);
    rewind(file);
    char *content = calloc(size + 1, 1);
    size_read = fread(content, 1, size, file);
    fclose(file);
    return content;
}

static int exists(const char *path) { return !access(path, R_OK); }

static void load_script(const char *path) {
    char *content = read_file(path);
    for (size_t at = 0; content && at < size_read; at++)
        if (!strncmp(content + at, "@standin\n", 9)) script = content + at;
}

/* Reads up to `end`, undoing the escapes of both JSON and the script. */
static char *unescaped(const char *from, char end) {
    char *text = calloc(strlen(from) + 1, 1), *to = text;
    for (; *from && *from != end; from++) {
        unsigned code;
        if (*from != '\\') *to++ = *from;
        else if (*++from == 'n') *to++ = '\n';
        else if (*from != 'u' || sscanf(from + 1, "%4x", &code) != 1) *to++ = *from;
        else {
            from += 4;
            if (code >= 0x800) *to++ = 0xE0 | code >> 12, *to++ = 0x80 | (code >> 6 & 63);
            else if (code >= 0x80) *to++ = 0xC0 | code >> 6;
            *to++ = code < 0x80 ? code : 0x80 | (code & 63);
        }
    }
    return text;
}

static char *told(const char *key) {
    char *line = strstr(script, text_of("\n%s ", key));
    return line ? unescaped(line + strlen(key) + 2, '\n') : NULL;
}

/* Where the value of the first such key starts, at any depth. */
static const char *json_at(const char *json, const char *key) {
    const char *at = json ? strstr(json, text_of("\"%s\"", key)) : NULL;
    if (at) at += strlen(key) + 2;
    return at ? at + strspn(at, ": \r\n\t") : NULL;
}

static const char *json_text(const char *json, const char *key, const char *otherwise) {
    const char *at = json_at(json, key);
    return at && *at == '"' ? unescaped(at + 1, '"') : otherwise;
}

static double json_number(const char *json, const char *key, double otherwise) {
    const char *at = json_at(json, key);
    if (!at) return otherwise;
    return *at == 't' ? 1 : atof(at);
}

/* The value after the last such flag. */
static const char *flag(char **argv, const char *name, const char *otherwise) {
    for (char **word = argv + 1; *word; word++)
        if (same(*word, name) && word[1]) otherwise = *++word;
    return otherwise;
}

/* The first word that is none of the flags, which are given as " -a -b ". */
static const char *unknown_flag(char **argv, const char *with_value, const char *alone) {
    for (char **word = argv + 1; *word; word++) {
        char *spaced = text_of(" %s ", *word);
        if (strstr(with_value, spaced) && word[1]) word++;
        else if (!strstr(alone, spaced)) return *word;
    }
    return NULL;
}

static int found_in(const char *folders, const char *separator, const char *name) {
    char *list = text_of("%s", folders ? folders : "");
    for (char *folder = strtok(list, separator); folder; folder = strtok(NULL, separator))
        if (exists(text_of("%s/%s", folder, name))) return 1;
    return 0;
}

static int has_library(const char *name) { return found_in(getenv(SEARCH_PATH), SEPARATOR, name); }

/* What QNN says if it cannot reach the NPU with skels from these folders; NULL if it can. */
static const char *qnn_trouble(const char *skel_folders) {
    if (!has_library(text_of(LIBRARY("QnnHtpV%sStub"), told("arch"))))
        return "<E> Failed in loading stub: dlopen failed: library not found\n";
    if (!found_in(skel_folders, ";", text_of("libQnnHtpV%sSkel.so", told("arch"))))
        return "<E> DspTransport.openSession qnn_open failed, 0x80000406\n"
               "<E> Failed to load skel, error: 1002\n";
    return NULL;
}

static void to_logcat(const char *tag, const char *text) {
    FILE *log = fopen("/data/lab/log", "a");
    struct timeval now;
    gettimeofday(&now, NULL);
    char *lines = text_of("%s", text);
    for (char *line = strtok(lines, "\n"); log && line; line = strtok(NULL, "\n"))
        fprintf(log, "%ld.%06ld %d I %s: %s\n", (long)now.tv_sec, (long)now.tv_usec, (int)getpid(),
                tag, line);
    if (log) fclose(log);
}

static void crash_if(const char *stage) {
    fflush(NULL);
    if (same(told("crash"), stage)) *(volatile int *)0 = 0;
}

static int count_tokens(const char *text) {
    int count = 0;
    for (text += strspn(text, " \n"); *text; text += strspn(text, " \n")) {
        text += strcspn(text, " \n");
        count++;
    }
    return count;
}

static void check_prompt(const char *prompt) {
    if (!told("prompt") || same(told("prompt"), prompt)) return;
    fprintf(stderr, "stand-in: the model was given [%s]\n", prompt);
    exit(99);
}

static int ended_by_itself;

/* Writes at most `limit` tokens, and gives their number. Unless greedy, it writes other words. */
static int generate(FILE *to, int limit, int greedy) {
    const char *text = greedy ? told("reply") : "These words were drawn by chance.";
    int count = 0;
    while (*text && count < limit) {
        int space = strspn(text, " \n"), size = space + strcspn(text + space, " \n");
        fwrite(text, 1, size, to);
        text += size;
        if (++count == 1 && told("amid")) printf("%s\n", told("amid"));
        crash_if("generating");
    }
    ended_by_itself = count < limit;
    return count;
}

static int exit_status(void) { return told("exit") ? atoi(told("exit")) : 0; }
