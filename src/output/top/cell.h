/* A page's cells as people read them: a number takes five places at most, and a mark. */
#pragma once

#include "output/top/page.h"

struct lb_short_text lb_top_format_number(enum lb_top_unit unit, double number);
/* "off" where its stream was not recorded, "-" for no value, and "?" after one that lost events. */
void lb_top_put_cell(struct lb_buffer *out, const struct lb_top_page *page,
		     const struct lb_top_row *row, enum lb_top_column column);
bool lb_top_is_alarming(const struct lb_top_row *row, enum lb_top_column column);
