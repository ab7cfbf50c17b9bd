// brian2cuda keeps an array x on the host, its copy on the GPU at devx, and that address in the GPU's variable dx.
template <typename T> static void transfer(T* to, const T* from, const int64_t length, const cudaMemcpyKind kind) {
    if (length) CUDA_SAFE_CALL(cudaMemcpy(to, from, length * sizeof(T), kind));
}

template <typename Vector> static void reorder(Vector& values, const std::vector<int64_t>& order) {
    const Vector found = values;
    for (size_t at = 0; at < order.size(); at++) values[at] = found[order[at]];
}

static void restart(Start& start, const bool given, void* values, const int64_t size) {
    if (given || !start.known) {
        std::vector<char> copy(size);
        transfer(copy.data(), static_cast<char*>(values), size, cudaMemcpyDeviceToHost);
        start.keep(copy.data(), size);
    } else if (start.bytes.empty()) {
        CUDA_SAFE_CALL(cudaMemset(values, 0, size));
    } else {
        transfer(static_cast<char*>(values), start.bytes.data(), size, cudaMemcpyHostToDevice);
    }
}

// One run of the Brian2 network, from the state that it was built in. It draws no random numbers.
static void run_trial(const int64_t count, uint32_t) {
    using namespace brian;
    // brian2cuda declares these addresses but does not set them. A function that changes another group needs them.
    static const bool addressed = [] {
        {% for array in group_arrays %}
        CUDA_SAFE_CALL(cudaMemcpyToSymbol(d{{array}}, &dev{{array}}, sizeof(void*)));
        {% endfor %}
        return true;
    }();
    {% for port in inputs %}
    {% set device = "thrust::raw_pointer_cast(dev%s.data())" % port.symbol if port.kind == "vector" else "dev" + port.symbol %}
    if ({{port.access}}_length > 0)
        transfer({{device}}, &{{port.symbol}}[0], {{port.access}}_length, cudaMemcpyHostToDevice);
    {% endfor %}
    static Start starts[{{changing|length + 1}}];
    {% for port in changing if port.kind == "array" %}
    {% set given = inputs|selectattr("symbol", "equalto", port.symbol)|list %}
    restart(starts[{{loop.index}}], {{given[0].access + "_length >= 0" if given else "false"}}, dev{{port.symbol}}, _num_{{port.symbol}} * sizeof({{port.c_type}}));
    {% endfor %}
    {% for port in inputs %}
    {{port.access}}_length = -1;
    {% endfor %}
    {% for port in recorded %}
    {% if port.kind == "array" %}
    CUDA_SAFE_CALL(cudaMemset(dev{{port.symbol}}, 0, _num_{{port.symbol}} * sizeof({{port.c_type}})));
    {% if port.name in on_host %}
    {{port.symbol}}[0] = 0;
    {% endif %}
    {% elif port.kind == "vector" %}
    {{port.symbol}}.clear();
    dev{{port.symbol}}.clear();
    {% else %}
    // A StateMonitor makes room for its first run only.
    addresses_monitor_{{port.symbol}}.clear();
    for (int column = 0; column < _num__array_{{port.name.split(".")[0]}}__indices; column++) {
        {{port.symbol}}[column].resize(count);
        addresses_monitor_{{port.symbol}}.push_back(thrust::raw_pointer_cast({{port.symbol}}[column].data()));
    }
    {% endif %}
    {% endfor %}
    {% for array in spike_lists %}
    for (int32_t* spikes : dev{{array}}) {
        CUDA_SAFE_CALL(cudaMemset(spikes, -1, (_num_{{array}} - 1) * sizeof *spikes));
        CUDA_SAFE_CALL(cudaMemset(spikes + _num_{{array}} - 1, 0, sizeof *spikes));
    }
    {% endfor %}
    steps.t[0] = network.t = 0;
    run_on(count);
}

static void run_on(const int64_t count) {
    using namespace brian;
    network.run(count * steps.dt[0], nullptr, 0);
    CUDA_SAFE_CALL(cudaDeviceSynchronize());
    {% for port in outputs if port.kind == "array" and port.name not in on_host %}
    transfer({{port.symbol}}, dev{{port.symbol}}, _num_{{port.symbol}}, cudaMemcpyDeviceToHost);
    {% endfor %}
    {% for columns in rasters %}
    {
        // Threads list a step's spikes in any order.
        {% for array in columns.values() %}
        {{array}} = dev{{array}};
        {% endfor %}
        const auto& t = {{columns["t"]}};
        const auto& i = {{columns["i"]}};
        std::vector<int64_t> order(i.size());
        std::iota(order.begin(), order.end(), 0);
        std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return t[a] != t[b] ? t[a] < t[b] : i[a] < i[b]; });
        {% for array in columns.values() %}
        reorder({{array}}, order);
        {% endfor %}
    }
    {% endfor %}
}
