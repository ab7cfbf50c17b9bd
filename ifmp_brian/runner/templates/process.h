// How the program starts and ends.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <libgen.h>
#include <numeric>
#include <string>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

static std::FILE* results;
static bool show_counts = std::getenv("SHOW_COUNTS");

// Without destructors: CUDA shuts down before Brian2's global vectors would free their memory, which aborts.
[[noreturn]] static void leave(const int status) {
    std::fflush(nullptr);
    std::_Exit(status);
}

[[noreturn]] static void fail(const std::string& reason) {
    std::fflush(nullptr);
    std::fprintf(stderr, "%s\n", reason.c_str());
    leave(1);
}

// Takes the arguments, which Brian2 would read as values for its variables.
static void enter(char* program, std::vector<std::string>& arguments) {
    // Standard output is kept for results. What Brian2's own code prints goes to standard error.
    results = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::set_new_handler([] { std::fputs("there is not enough memory\n", stderr), leave(1); });
    int files = 0;
    struct stat found;
    for (const std::string& argument : arguments) {
        if (argument == "--counts") show_counts = true;
        else if (argument[0] == '-' || files++) fail(std::string("usage: ") + program + " [--counts] [FILE]");
        else if (!std::freopen(argument.c_str(), "rb", stdin)) fail(argument + ": " + std::strerror(errno));
        else if (!fstat(fileno(stdin), &found) && S_ISDIR(found.st_mode)) fail(argument + " is a folder");
    }
    arguments.clear();
    // Brian2 reads static_arrays/ from the working directory, and would carry on without them.
    if (chdir(dirname(program)) || access("static_arrays", R_OK))
        fail("static_arrays was not found: keep it beside this program, and start that by its path");
    {% for name, size in static_arrays.items() %}
    if (stat("{{name}}", &found) || found.st_size != {{size}}) fail("{{name}} is missing or damaged");
    {% endfor %}
    {% if cuda %}
    int gpus = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&gpus); status != cudaSuccess || !gpus)
        fail(std::string("no CUDA GPU was found on this machine (") + cudaGetErrorString(status) + ")");
    {% endif %}
}
