/* An explanation for people, and for programs. */
#pragma once

#include "explain/explain.h"
#include "output/json.h"

struct lb_error *lb_explanation_write_text(FILE *file, struct lb_input *input,
					   const struct lb_explanation *explanation);
/* One object, as docs/reference/explain.md describes it. */
void lb_explanation_put_json(struct lb_json *json, struct lb_input *input,
			     const struct lb_explanation *explanation);
