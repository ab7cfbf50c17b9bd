{% include "process.h" %}


// A front end fills each input through its put_ function, calls run_trial, and reads each output through its get_
// function. An input keeps its values until it is put again. run_on adds steps to the last trial.
template <typename T> struct Items {
    const T* data;
    int64_t size;
    T operator[](const int64_t at) const { return data[at]; }
};

static void expect(const char* name, const int64_t length, const int64_t size) {
    if (length != size) fail(std::string(name) + " takes " + std::to_string(size) + " values, not " + std::to_string(length));
}
{% for port in inputs %}

static int64_t {{port.access}}_length = -1;  // until the next trial has taken it
static {{port.c_type}}* {{port.access}}(const int64_t length) {
    using namespace brian;
    {% if port.kind == "buffer" %}
    static int64_t capacity = -1;
    if (length > capacity) {
        delete[] {{port.symbol}};
        {{port.symbol}} = new {{port.c_type}}[capacity = length];
        {% if cuda %}
        CUDA_SAFE_CALL(cudaFree(dev{{port.symbol}}));
        CUDA_SAFE_CALL(cudaMalloc((void**)&dev{{port.symbol}}, length * sizeof({{port.c_type}})));
        CUDA_SAFE_CALL(cudaMemcpyToSymbol(d{{port.symbol}}, &dev{{port.symbol}}, sizeof(void*)));
        {% endif %}
    }
    {% else %}
    expect("{{port.name}}", length, {{port.symbol + ".size()" if port.kind == "vector" else "_num_" + port.symbol}});
    {% endif %}
    {{port.access}}_length = length;
    return {{port.symbol}}{{".data()" if port.kind == "vector"}};
}
{% endfor %}
{% for port in outputs %}

static Items<{{port.c_type}}> {{port.access}}() {
    using namespace brian;
    {% if port.kind == "matrix" %}
    static std::vector<{{port.c_type}}> rows;
    const int64_t width = _num__array_{{port.name.split(".")[0]}}__indices, count = steps.timestep[0];
    rows.resize(count * width);
    {% if cuda %}
    for (int column = 0; column < width; column++) {
        const thrust::host_vector<{{port.c_type}}> trace = {{port.symbol}}[column];
        for (int step = 0; step < count; step++) rows[step * width + column] = trace[step];
    }
    {% else %}
    for (int step = 0; step < count; step++) std::copy_n(&{{port.symbol}}(step, 0), width, &rows[step * width]);
    {% endif %}
    return {rows.data(), count * width};
    {% elif port.kind == "vector" %}
    return { {{port.symbol}}.data(), int64_t({{port.symbol}}.size()) };
    {% else %}
    return { {{port.symbol}}, _num_{{port.symbol}} };
    {% endif %}
}
{% endfor %}

// A changing array's values at the start of a trial: those that it was built with, or was last given. None, if all are 0.
struct Start {
    std::vector<char> bytes;
    bool known = false;
    void keep(const void* values, const int64_t size) {
        const char* first = static_cast<const char*>(values);
        bytes.assign(first, std::any_of(first, first + size, [](char byte) { return byte; }) ? first + size : first);
        known = true;
    }
};

static void run_on(int64_t count);

{% include "trial_cuda.h" if cuda else "trial_cpp.h" %}
