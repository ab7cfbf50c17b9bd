// Reads a sample from each line of the input, and runs the circuit on it.
#include <cmath>
#include <sstream>

static const int FEATURES = {{gain|length}};
static const uint32_t SOURCES = {{sources}};
static const double LIMITS[2][FEATURES] = { {% for side in limits %}{ {{side|join(", ")}} }, {% endfor %}};
static const double GAIN[] = { {{gain|join(", ")}} };
static const double OFFSET[] = { {{offset|join(", ")}} };
static const int OUTPUTS[] = { {{outputs|join(", ")}} };
{{mix}}
static int64_t duration() { return given_steps < 0 ? {{steps}} : given_steps; }

static bool read_features(std::string line, double* features) {
    const char separator = line.find(',') != std::string::npos ? ',' : 0;
    std::istringstream cells(line);
    for (int j = 0; j < FEATURES; j++) {
        char mark = separator;
        if (j && separator) cells >> mark;
        if (mark != separator || !(cells >> features[j])) return false;
    }
    return (cells >> std::ws).eof();
}

// `value(j, feature)` gives the circuit's input j, and `answer()` is called after each run. A feature beyond LIMITS
// ends the program with the text `beyond`, unless that is null.
template <typename Value, typename Answer> static void each_sample(const char* beyond, Value value, Answer answer) {
    const uint32_t seed = given_seed < 0 ? {{seed}} : given_seed;
    std::vector<double> features(FEATURES);
    std::string line;
    for (uint32_t number = 1, sample = 0; std::getline(std::cin, line); number++) {
        if (number == 1 && line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        if (!read_features(line, features.data()))
            fail("line " + std::to_string(number) + " must hold " + std::to_string(FEATURES) +
                 " numbers, parted by commas or spaces, in the order of columns.json; no header");
        float* rates = {{put["inputs.per_step"]}}(SOURCES);
        for (int j = 0; j < FEATURES; j++) {
            if (beyond && (features[j] < LIMITS[0][j] || features[j] > LIMITS[1][j]))
                fail("line " + std::to_string(number) + ": feature " + std::to_string(j + 1) + beyond);
            rates[j] = GAIN[j] * value(j, features[j]) + OFFSET[j];
        }
        int32_t *streams = {{put["inputs.stream"]}}(SOURCES), *keys = {{put["inputs.key"]}}(SOURCES);
        for (uint32_t j = 0; j < SOURCES; j++) {
            streams[j] = sample * SOURCES + j;
            keys[j] = mix(streams[j] * 0x9e3779b9u + seed);
        }
        run_trial(duration(), trial_seed(seed, sample++));
        answer();
    }
}
