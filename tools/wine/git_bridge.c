/* A git.exe for Wine that runs the git of Linux. Wine cannot wait for a Linux program, nor give it a pipe, so this
   makes the system calls itself. */
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

enum { READ = 0, WRITE = 1, LSEEK = 8, DUP2 = 33, FORK = 57, EXECVE = 59, EXIT = 60, WAIT4 = 61, CHDIR = 80 };
enum { MEMFD_CREATE = 319, INTERRUPTED = -4, MOST_VARIABLES = 200 };

static INT64 linux_call(INT64 number, INT64 first, INT64 second, INT64 third) {
    register INT64 fourth __asm__("r10") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(fourth) : "rcx", "r11", "memory");
    return number;
}

/* As UTF-8. A path with a drive becomes that of Linux. */
static char *for_linux(const wchar_t *text) {
    if (text[0] && text[1] == L':' && (text[2] == L'\\' || text[2] == L'/')) {
        FARPROC convert = GetProcAddress(GetModuleHandleA("kernel32"), "wine_get_unix_file_name");
        char *path = ((char *(*)(const wchar_t *))convert)(text);
        if (path) return path;
    }
    if (!wcsncmp(text, L"file:///C:/", 11))
        return strcat(strcat(strcpy(malloc(8192), "file://"), for_linux(L"C:/")), for_linux(text + 10));
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *converted = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, converted, size, NULL, NULL);
    return converted;
}

int wmain(int count, wchar_t **arguments, wchar_t **variables) {
    char **words = calloc(count + 1, sizeof *words), *kept[MOST_VARIABLES] = {"PATH=/usr/bin:/bin"}, buffer[65536];
    int reads_input = 0, status = 0, kept_count = 1;
    for (int i = 0; i < count; i++) {
        words[i] = i ? for_linux(arguments[i]) : "git";
        reads_input |= !strcmp(words[i], "--batch") || !strcmp(words[i], "apply");
    }
    for (; *variables && kept_count < MOST_VARIABLES - 1; variables++)
        if (wcsstr(*variables, L"GIT_")) kept[kept_count++] = for_linux(*variables);
    wchar_t folder[4096];
    GetCurrentDirectoryW(ARRAYSIZE(folder), folder);
    if (linux_call(CHDIR, (INT64)for_linux(folder), 0, 0) < 0) return 128;

    INT64 streams[3], size;
    DWORD moved;
    for (int i = 0; i < 3; i++) streams[i] = linux_call(MEMFD_CREATE, (INT64) "git", 0, 0);
    while (reads_input && ReadFile(GetStdHandle(STD_INPUT_HANDLE), buffer, sizeof buffer, &moved, NULL) && moved)
        linux_call(WRITE, streams[0], (INT64)buffer, moved);
    linux_call(LSEEK, streams[0], 0, 0);
    INT64 child = linux_call(FORK, 0, 0, 0);
    if (child == 0) {
        for (int i = 0; i < 3; i++) linux_call(DUP2, streams[i], i, 0);
        linux_call(EXECVE, (INT64) "/usr/bin/git", (INT64)words, (INT64)kept);
        linux_call(EXIT, 127, 0, 0);
    }
    while ((size = linux_call(WAIT4, child, (INT64)&status, 0)) == INTERRUPTED) {}
    if (size < 0) return 128;
    for (int i = 1; i < 3; i++) {
        linux_call(LSEEK, streams[i], 0, 0);
        while ((size = linux_call(READ, streams[i], (INT64)buffer, sizeof buffer)) > 0)
            WriteFile(GetStdHandle(i == 1 ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE), buffer, size, &moved, NULL);
    }
    return status >> 8;
}
