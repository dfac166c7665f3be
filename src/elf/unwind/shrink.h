/* From a row in full to the few bytes that say the same for nearly every frame. */
#pragma once

#include "binary/rule.h"

/* Where the row is more than a rule can hold, the rule's kind says that it needs the row. */
struct lb_rule lb_rule_from_row(const struct lb_abi *abi, const struct lb_row *row);
