#include "check.h"
#include "ship/upload/address.h"
#include "ship/upload/identity.h"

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

static void keys_come_by_https_or_from_this_host(void **state)
{
	static const char *const safe[] = {
		"https://keys.example.com/a?b=c@d",
		"HTTP://LocalHost:81",
		"http://127.8.0.1?a",
		"http://[::1]:81/",
		"http://169.254.170.2/v2",
		"http://169.254.170.23/v1/credentials",
		"http://[fd00:ec2:0::23]/v1/credentials",
	};
	static const char *const unsafe[] = {
		"http://169.254.169.254/latest",
		"http://[fd00:ec2::254]/",
		"http://169.254.170.230/",
		"http://10.0.0.1/",
		"http://127.0.0.1.example.com/",
		"http://localhost.example.com/",
		"http://127.0.0.1:80@example.com/",
		"http://example.com#@127.0.0.1/",
		"https://user:password@example.com/",
		"https:///path",
		"file:///etc/keys",
		"127.0.0.1/",
	};

	for (size_t i = 0; i < LB_COUNT(safe); i++)
		if (!lb_may_carry_keys(safe[i]))
			fail_msg("%s is refused", safe[i]);
	for (size_t i = 0; i < LB_COUNT(unsafe); i++)
		if (lb_may_carry_keys(unsafe[i]))
			fail_msg("%s is accepted", unsafe[i]);
}

static struct lb_identity identity;

/* It only reads the environment. */
static struct lb_error *after_setting(const char *name, const char *value)
{
	identity = (struct lb_identity){0};
	setenv(name, value, 1);
	return lb_identity_take_from_environment(&identity, "eu-west-1", "node-7");
}

#define assert_asks(name, value, expected)                                                         \
	do {                                                                                       \
		assert_ok(after_setting(name, value));                                             \
		assert_string_equal(identity.url, expected);                                       \
	} while (0)

static void each_variable_outranks_those_before(void **state)
{
	clearenv();
	assert_asks("AWS_CONTAINER_CREDENTIALS_FULL_URI", "", "");
	assert_fails(after_setting("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://10.0.0.1/"),
		     "FULL_URI is not a URL that keys may safely come from");
	assert_asks("AWS_CONTAINER_CREDENTIALS_FULL_URI", " http://[::1]/\n", "http://[::1]/");
	assert_fails(after_setting("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ".example.com/"),
		     "does not begin with a slash");
	assert_asks("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/a", "http://169.254.170.2/v2/a");
	assert_fails(after_setting("AWS_WEB_IDENTITY_TOKEN_FILE", "/t"), "AWS_ROLE_ARN is missing");
	assert_asks("AWS_ROLE_ARN", "role", "https://sts.eu-west-1.amazonaws.com/");
	assert_asks("AWS_DEFAULT_REGION", "us-west-2", "https://sts.us-west-2.amazonaws.com/");
	assert_fails(after_setting("AWS_REGION", "example.com/"), "AWS_REGION: 'example.com/' is");
	assert_asks("AWS_REGION", "cn-north-1", "https://sts.cn-north-1.amazonaws.com.cn/");
	assert_asks("AWS_ENDPOINT_URL", "https://all.example.com", "https://all.example.com");
	assert_fails(after_setting("AWS_ENDPOINT_URL_STS", "http://sts.example.com"),
		     "_STS is not");
	assert_asks("AWS_ENDPOINT_URL_STS", "https://sts.example.com", "https://sts.example.com");
	assert_ok(after_setting("AWS_ROLE_SESSION_NAME", "mine"));
	assert_string_equal(identity.session, "mine");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_endpoint_names_its_region),
		cmocka_unit_test(keys_come_by_https_or_from_this_host),
		cmocka_unit_test(each_variable_outranks_those_before),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
