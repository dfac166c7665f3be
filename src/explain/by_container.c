#include "explain/by_container.h"

bool lb_by_container_fill(struct lb_by_container *index, const lb_id *owners, size_t rows,
			  size_t containers)
{
	if (rows > UINT32_MAX || !lb_vector_extend(&index->starts, containers + 1) ||
	    !lb_vector_extend(&index->rows, rows))
		return false;

	uint32_t *starts = index->starts.items;

	for (size_t row = 0; row < rows; row++)
		starts[owners[row]]++;
	for (size_t container = 1; container <= containers; container++)
		starts[container] += starts[container - 1];
	/* Each container's end moves back to its start. */
	for (size_t row = rows; row--;)
		index->rows.items[--starts[owners[row]]] = row;
	return true;
}

struct lb_row_list lb_by_container_get(const struct lb_by_container *index, lb_id container)
{
	const uint32_t *starts = index->starts.items;

	if (!index->rows.count || container >= index->starts.count - 1)
		return (struct lb_row_list){0};
	return (struct lb_row_list){index->rows.items + starts[container],
				    starts[container + 1] - starts[container]};
}

void lb_by_container_release(struct lb_by_container *index)
{
	lb_vector_release(&index->starts);
	lb_vector_release(&index->rows);
}
