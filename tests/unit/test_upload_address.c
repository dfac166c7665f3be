#include "check.h"
#include "ship/upload/address.h"

static void an_endpoint_names_its_region(void **state)
{
	static const char *const cases[][2] = {
		{"https://s3.eu-west-1.amazonaws.com/bucket", "eu-west-1"},
		{"HTTPS://S3.EU-WEST-1.AMAZONAWS.COM.:443", "eu-west-1"},
		{"https://logs.s3.us-west-2.b.s3.ap-southeast-2.amazonaws.com/", "ap-southeast-2"},
		{"https://bucket.s3-us-gov-west-1.amazonaws.com", "us-gov-west-1"},
		{"https://s3-fips-us-gov-west-1.amazonaws.com/b", "us-gov-west-1"},
		{"https://s3-fips.dualstack.ca-central-1.amazonaws.com/b", "ca-central-1"},
		{"https://name-1.s3-accesspoint.us-east-2.amazonaws.com", "us-east-2"},
		{"https://bucket.vpce-1a.s3.eu-north-1.vpce.amazonaws.com/b", "eu-north-1"},
		{"https://s3.cn-north-1.amazonaws.com.cn/b", "cn-north-1"},
		{"https://s3.us-west-004.backblazeb2.com/b", "us-west-004"},
		{"https://s3.eu-central-2.wasabisys.com/b", "eu-central-2"},
		{"https://b.s3.fr-par.scw.cloud", "fr-par"},
		/* These name none. A server of one's own may be called anything. */
		{"https://eu-west-1.s3.amazonaws.com", "us-east-1"},
		{"https://s3-external-1.amazonaws.com/b", "us-east-1"},
		{"https://b.s3-accelerate.dualstack.amazonaws.com", "us-east-1"},
		{"https://minio.elb.eu-west-1.amazonaws.com/b", "us-east-1"},
		{"https://s3.eu-west-1.example.com/b", "us-east-1"},
		{"http://127.0.0.1:9000/b.s3.eu-west-1.amazonaws.com", "us-east-1"},
	};

	for (size_t i = 0; i < LB_COUNT(cases); i++) {
		LB_AUTOFREE char *region = lb_endpoint_region(cases[i][0]);

		assert_string_equal(region, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(an_endpoint_names_its_region)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
