// The runner's front end. A trial comes on standard input as a step count, a seed, each input's length, and their items;
// length -1 keeps the last trial's. The reply is its size in bytes, each output's length, and their items, with
// each output padded to 8 bytes. Counts and lengths are int64. With the seed -1, the last trial goes on.
#include <csignal>
#include <poll.h>

static void receive(void* data, const int64_t bytes) {
    if (bytes && std::fread(data, bytes, 1, stdin) != 1) leave(std::ferror(stdin));
}

// Python's end of the pipe closes when it is killed, and a long trial must not run on.
static void watch(int) {
    pollfd requests{STDIN_FILENO, 0, 0};
    if (poll(&requests, 1, 0) > 0) _exit(0);
    alarm(1);
}

static int front_end() {
    std::signal(SIGINT, SIG_IGN);  // Python answers Ctrl-C, and ends its workers
    std::signal(SIGALRM, watch);
    alarm(1);
    static char buffer[1 << 16];
    std::setvbuf(results, buffer, _IOFBF, sizeof buffer);
    for (int64_t request[{{inputs|length + 2}}];; std::fflush(results)) {
        receive(request, sizeof request);
        {% for port in inputs %}
        if (const int64_t length = request[{{loop.index + 1}}]; length >= 0)
            receive({{port.access}}(length), length * sizeof({{port.c_type}}));
        {% endfor %}
        request[1] < 0 ? run_on(request[0]) : run_trial(request[0], request[1]);
        int64_t reply[{{outputs|length + 1}}] = {};
        std::vector<std::pair<const void*, int64_t>> parts;
        {% for port in outputs %}
        {
            const auto items = {{port.access}}();
            reply[{{loop.index}}] = items.size;
            parts.emplace_back(items.data, items.size * sizeof *items.data);
        }
        {% endfor %}
        for (const auto& part : parts) reply[0] += part.second + (-part.second & 7);
        std::fwrite(reply, sizeof reply, 1, results);
        for (const auto& part : parts) {
            std::fwrite(part.first, 1, part.second, results);
            std::fwrite("\0\0\0\0\0\0\0", 1, -part.second & 7, results);
        }
    }
}
