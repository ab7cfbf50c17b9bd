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
static const double LIMITS[2][FEATURES] = { {% for side in limits %}{ {{side|join(", ")}} }, {% endfor %}};
static const int CORNERS = {{bends[0][0]|length}};
static const double BENDS[][2][CORNERS] = { {% for from, to in bends %}{ { {{from|join(", ")}} }, { {{to|join(", ")}} } }, {% endfor %}};
static const bool CLIP = {{"true" if clip else "false"}};
static const double GAIN[] = { {{gain|join(", ")}} };
static const double OFFSET[] = { {{offset|join(", ")}} };
static const int OUTPUTS[] = { {{outputs|join(", ")}} };
static const double GAMMA[] = { {{gamma|join(", ")}} };
static const std::vector<int> RECTIFIERS[] = { {% for own in rectifiers %}{ {{own|join(", ")}} }, {% endfor %}};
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

// Feature j in 0 to 1, along the line through its corners.
static double scaled(const int j, const double feature) {
    const double at = std::max((feature - LOW[j]) / WIDTH[j], 0.0), *from = BENDS[j][0], *to = BENDS[j][1];
    for (int k = 1; k < CORNERS; k++)
        if (at < from[k]) return (to[k] - to[k - 1]) / (from[k] - from[k - 1]) * (at - from[k - 1]) + to[k - 1];
    return 1;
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
            if (!CLIP && (features[j] < LIMITS[0][j] || features[j] > LIMITS[1][j]))
                fail("line " + std::to_string(number) + ": feature " + std::to_string(j + 1) + " is far out of its "
                     "training range: check the units and the order in columns.json, or export with --clip");
            double value = scaled(j, features[j]);
            if (LOG_FLOOR > 0) value = std::log(LOG_FLOOR + (1 - LOG_FLOOR) * value);
            rates[j] = GAIN[j] * value + OFFSET[j];
        }
        int32_t *streams = {{put["inputs.stream"]}}(SOURCES), *keys = {{put["inputs.key"]}}(SOURCES);
        for (uint32_t j = 0; j < SOURCES; j++) {
            streams[j] = sample * SOURCES + j;
            keys[j] = mix(streams[j] * 0x9e3779b9u + SEED);
        }
        run_trial(STEPS);
        std::vector<int> counts(CLASSES);
        std::vector<double> potential(CLASSES);
        for (int c = 0; c < CLASSES; c++) {
            counts[c] = {{get["outputs.count"]}}()[OUTPUTS[c]];
            for (const int rectifier : RECTIFIERS[c]) potential[c] += {{get["rectifiers.count"]}}()[rectifier];
            potential[c] -= STEPS * GAMMA[c];
        }
        report(counts, potential);
        sample++;
    }
    return finish();
}
