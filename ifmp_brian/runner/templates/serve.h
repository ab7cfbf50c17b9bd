// The runner's front end. A trial comes on standard input as a step count, a seed, how many inputs it sets, and whether it
// is the last of its batch; then each of those inputs as its number, its length and its items. The others keep their
// values. With the seed -1, the last trial goes on. The reply to a batch is its size in bytes and each output's length,
// then each trial's outputs, each padded to 8 bytes. Counts and lengths are int64.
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
    std::string found;
    for (int64_t request[4], input[2];;) {
        receive(request, sizeof request);
        for (int64_t given = 0; given < request[2]; given++) {
            receive(input, sizeof input);
            {% for port in inputs %}
            if (input[0] == {{loop.index0}}) receive({{port.access}}(input[1]), input[1] * sizeof({{port.c_type}}));
            {% endfor %}
        }
        request[1] < 0 ? run_on(request[0]) : run_trial(request[0], request[1]);
        int64_t reply[{{outputs|length + 1}}];
        {% for port in outputs %}
        {
            const auto items = {{port.access}}();
            reply[{{loop.index}}] = items.size;
            found.append((const char*)items.data, items.size * sizeof *items.data);
            found.append(-found.size() & 7, '\0');
        }
        {% endfor %}
        if (!request[3]) continue;
        reply[0] = found.size();
        std::fwrite(reply, sizeof reply, 1, results);
        std::fwrite(found.data(), 1, found.size(), results);
        std::fflush(results);
        found.clear();
    }
}
