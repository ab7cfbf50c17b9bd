
// The code objects' helper functions share names, hence the namespaces.
{% for file, function in operations.items() %}

namespace unit_{{loop.index}} {
#include "{{file}}"
}
void {{function}}() { unit_{{loop.index}}::{{function}}(); }
{% endfor %}
