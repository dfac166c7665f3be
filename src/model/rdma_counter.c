#include "model/rdma_counter.h"

#include <ctype.h>

#include "base/text.h"

/* Each matches from the start of a word, so that "err" is not found in "ack_deferred". */
static const char *const trouble[] = {
	"bad_",	   "discard",  "downed",  "drop",	  "dup",     "err",	"exceed",
	"fail",	   "impaired", "invalid", "mismatch",	  "missing", "nak",	"oos_",
	"out_of_", "overflow", "overrun", "resend",	  "retrans", "retries", "retry",
	"rnr",	   "time_out", "timeout", "unresponsive",
};

/* The widths of the PortCounters attribute. Where a device has the 64-bit forms of the data and
 * packet counters, the kernel shows those under the same names. */
static const struct {
	const char *name;
	unsigned bits;
} narrow_counters[] = {
	{"VL15_dropped", 16},
	{"excessive_buffer_overrun_errors", 4},
	{"link_downed", 8},
	{"link_error_recovery", 8},
	{"local_link_integrity_errors", 4},
	{"port_rcv_constraint_errors", 8},
	{"port_rcv_data", 32},
	{"port_rcv_errors", 16},
	{"port_rcv_packets", 32},
	{"port_rcv_remote_physical_errors", 16},
	{"port_rcv_switch_relay_errors", 16},
	{"port_xmit_constraint_errors", 8},
	{"port_xmit_data", 32},
	{"port_xmit_discards", 16},
	{"port_xmit_packets", 32},
	{"port_xmit_wait", 32},
	{"symbol_error", 16},
};

/* "tcpRetransSegs" and "tcp_retrans_segs" both become "_tcp_retrans_segs_". */
static void spell_as_words(const char *name, char *words, size_t size)
{
	size_t length = 0;
	unsigned char previous = 0;

	words[length++] = '_';
	for (; *name && length + 4 < size; previous = *name++) {
		unsigned char letter = *name;

		if (isupper(letter) && (!isupper(previous) || islower((unsigned char)name[1])) &&
		    words[length - 1] != '_')
			words[length++] = '_';
		words[length++] = isalnum(letter) ? tolower(letter) : '_';
	}
	words[length++] = '_';
	words[length] = '\0';
}

bool lb_rdma_is_error(const char *name)
{
	char words[256];

	spell_as_words(name, words, sizeof(words));
	for (const char *gap = words; gap; gap = strchr(gap + 1, '_'))
		for (size_t i = 0; i < LB_COUNT(trouble); i++)
			if (gap[1] == trouble[i][0] && lb_starts_with(gap + 1, trouble[i]))
				return true;
	return false;
}

bool lb_rdma_is_saturated(const char *name, uint64_t value)
{
	for (size_t i = 0; i < LB_COUNT(narrow_counters); i++)
		if (value == ((uint64_t)1 << narrow_counters[i].bits) - 1 &&
		    strcmp(name, narrow_counters[i].name) == 0)
			return true;
	return false;
}

unsigned lb_rdma_bytes_per_count(const char *name)
{
	if (lb_starts_with(name, "port_xmit_data") || lb_starts_with(name, "port_rcv_data"))
		return 4;
	return lb_ends_with(name, "_bytes") || lb_ends_with(name, "Octets");
}
