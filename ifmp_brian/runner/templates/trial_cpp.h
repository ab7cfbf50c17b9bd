// Vector loads that straddle cache lines take twice as long.
void* operator new(std::size_t size) {
    void* memory = std::aligned_alloc(64, size / 64 * 64 + 64);
    if (!memory) std::get_new_handler()();
    return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }

// One run of the Brian2 network from rest.
static void run_trial(const int64_t count) {
    using namespace brian;
    {% for port in changing %}
    {% if port.kind == "array" %}
    std::memset({{port.symbol}}, 0, _num_{{port.symbol}} * sizeof({{port.c_type}}));
    {% elif port.kind == "vector" %}
    {{port.symbol}}.clear();
    {% else %}
    {{port.symbol}}.resize(0, int({{port.symbol}}.m));
    {% endif %}
    {% endfor %}
    {% for array in spike_lists %}
    {{array}}[_num_{{array}} - 1] = 0;
    {% endfor %}
    steps.timestep[0] = 0;
    steps.t[0] = 0;
    // Network::run without its search for the next clock, which costs more than a small circuit's step.
    for (int64_t step = 0; step < count; step++, steps.tick())
        for (const auto& operation : network.objects)
            if (operation.second) operation.second();
}
