#include "check.h"
#include "model/rdma_counter.h"

static void error_counters_are_told_by_their_words(void **state)
{
	static const char *const errors[] = {
		"VL15_dropped",
		"symbol_error",
		"link_downed",
		"port_xmit_discards",
		"completer_retry_err",
		"duplicate_request",
		"out_of_seq_request",
		"out_of_buffer",
		"roce_adp_retrans",
		"local_ack_timeout_err",
		"rnr_naks_rcvd",
		"retrans_pkts",
		"unresponsive_remote_events",
		"tcpRetransSegs",
		"ip4InDiscards",
		"RcTimeOut",
		"RxICrcErr",
		"hw_counters/link_downed",
	};
	static const char *const healthy[] = {
		"",
		"ack_deferred",
		"rdma_sends",
		"sent_pkts",
		"port_xmit_data",
		"port_xmit_wait",
		"np_cnp_sent",
		"rx_read_requests",
		"active_qps",
		"tcpOutSegs",
		"interrupts",
	};

	for (size_t i = 0; i < LB_COUNT(errors); i++)
		if (!lb_rdma_is_error(errors[i]))
			fail_msg("%s counts errors", errors[i]);
	for (size_t i = 0; i < LB_COUNT(healthy); i++)
		if (lb_rdma_is_error(healthy[i]))
			fail_msg("%s counts no errors", healthy[i]);
}

static void a_very_long_name_is_harmless(void **state)
{
	char name[1000] = {0};

	for (size_t i = 0; i + 1 < sizeof(name); i++)
		name[i] = i % 2 ? 'a' : 'B';
	assert_false(lb_rdma_is_error(name));
}

static void narrow_counters_saturate_at_their_own_width(void **state)
{
	assert_true(lb_rdma_is_saturated("local_link_integrity_errors", 15));
	assert_true(lb_rdma_is_saturated("link_downed", 255));
	assert_true(lb_rdma_is_saturated("symbol_error", 65535));
	assert_true(lb_rdma_is_saturated("port_xmit_wait", UINT32_MAX));
	assert_false(lb_rdma_is_saturated("symbol_error", 255));
	assert_false(lb_rdma_is_saturated("port_rcv_packets", 6825908347));
	assert_false(lb_rdma_is_saturated("rdma_sends", 65535));
}

static void port_data_comes_in_words(void **state)
{
	assert_int_equal(lb_rdma_bytes_per_count("port_rcv_data"), 4);
	assert_int_equal(lb_rdma_bytes_per_count("port_xmit_data_64"), 4);
	assert_int_equal(lb_rdma_bytes_per_count("tx_bytes"), 1);
	assert_int_equal(lb_rdma_bytes_per_count("port_rcv_packets"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(error_counters_are_told_by_their_words),
		cmocka_unit_test(a_very_long_name_is_harmless),
		cmocka_unit_test(narrow_counters_saturate_at_their_own_width),
		cmocka_unit_test(port_data_comes_in_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
