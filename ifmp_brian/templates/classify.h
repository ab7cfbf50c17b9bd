// Reads a sample from each line of its input, runs the network, and prints the class that fired most.
#include <cmath>
#include <sstream>
{% include "report.h" %}
static const int64_t STEPS = {{steps}};
static const int FEATURES = {{low|length}};
static const uint32_t SOURCES = {{sources}}, SEED = {{seed}};
static const double LOG_FLOOR = {{log_floor}};
static const double LOW[] = { {{low|join(", ")}} };
static const double WIDTH[] = { {{width|join(", ")}} };
static const double GAIN[] = { {{gain|join(", ")}} };
static const double OFFSET[] = { {{offset|join(", ")}} };
static const int OUTPUTS[] = { {{outputs|join(", ")}} };
{{mix}}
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

static int front_end() {
    std::vector<double> features(FEATURES);
    std::string line;
    for (uint32_t number = 1, sample = 0; std::getline(std::cin, line); number++) {
        if (number == 1 && line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        if (!read_features(line, features.data()))
            fail("line " + std::to_string(number) + " must hold " + std::to_string(FEATURES) +
                 " numbers, parted by commas or spaces, in the order of columns.json; no header");
        float* rates = {{put["inputs.rate"]}}(SOURCES);
        for (int j = 0; j < FEATURES; j++) {
            double value = std::min(std::max((features[j] - LOW[j]) / WIDTH[j], 0.0), 1.0);
            if (LOG_FLOOR > 0) value = std::log(LOG_FLOOR + (1 - LOG_FLOOR) * value);
            rates[j] = GAIN[j] * value + OFFSET[j];
        }
        int32_t *streams = {{put["inputs.stream"]}}(SOURCES), *keys = {{put["inputs.key"]}}(SOURCES);
        for (uint32_t j = 0; j < SOURCES; j++) {
            streams[j] = sample * SOURCES + j;
            keys[j] = mix(streams[j] * 0x9e3779b9u + SEED);
        }
        run_trial(STEPS);
        int32_t counts[CLASSES];
        for (int c = 0; c < CLASSES; c++) counts[c] = {{get["outputs.count"]}}()[OUTPUTS[c]];
        report(counts, std::max_element(counts, counts + CLASSES) - counts);
        sample++;
    }
    return 0;
}
