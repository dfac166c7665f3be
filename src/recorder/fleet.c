#include "recorder/fleet.h"

#include "recorder/snapshots/description.h"
#include "ship/upload/address.h"

#define MAX_HOSTNAME 253

static struct lb_error *parse_hostname(const char *text, void *field)
{
	if (strlen(text) > MAX_HOSTNAME)
		return lb_error_usage("the name is longer than %d bytes", MAX_HOSTNAME);
	return lb_option_text(text, field);
}

#define AT(member) offsetof(struct lb_fleet_settings, member)

const struct lb_option lb_fleet_options[] = {
	{"hostname", 0, "NAME", parse_hostname, AT(hostname),
	 "what snapshots and uploads call this host, if not what the kernel does"},
	{"upload", 0, "URL", lb_option_upload_url, AT(upload.url),
	 "upload triggered snapshots to S3-compatible storage, at https://ENDPOINT/BUCKET[/PREFIX] "
	 "(default off)"},
	{"upload-tables", 0, NULL, lb_option_switch, AT(upload.tables),
	 "with --upload, also send each stretch of the archive as Parquet tables"},
	{"upload-region", 0, "REGION", lb_option_upload_region, AT(upload.region),
	 "the bucket's region (default: the one in the URL, else us-east-1)"},
	{"upload-credentials", 0, "FILE", lb_option_text, AT(upload.credentials),
	 "read AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY from FILE before each upload, not from "
	 "the environment"},
	{"push", 0, "URL", lb_option_push_url, AT(push.url),
	 "push CPU and wait profiles to the OTLP/HTTP receiver at URL, or with env, at "
	 "OTEL_EXPORTER_OTLP_ENDPOINT (default off)"},
	{"push-interval", 0, "DURATION", lb_option_push_interval, AT(push.interval),
	 "how often to push (default 10s)"},
	{"metrics", 0, "[ADDRESS:]PORT", lb_option_listen_address, AT(metrics),
	 "serve /metrics for Prometheus, on loopback unless there is an ADDRESS (default off)"},
	{0},
};

struct lb_error *lb_fleet_prepare(struct lb_fleet *fleet, const struct lb_fleet_settings *settings,
				  struct lb_recorder *recorder)
{
	if (settings->upload.tables && !settings->upload.url)
		return lb_error_usage("--upload-tables needs --upload URL");
	if (settings->upload.tables && !recorder->settings->keep.span)
		return lb_error_usage(
			"--upload-tables sends the archive, which --keep has turned off");
	LB_TRY(lb_name_host(&recorder->meta, settings->hostname));
	/* First, so that no other companion is started with the headers in its environment. */
	if (settings->push.url)
		LB_TRY(lb_pusher_new(&settings->push, recorder, &fleet->pusher));
	if (settings->upload.url)
		LB_TRY(lb_uploader_new(&settings->upload, lb_meta_get(&recorder->meta, "host"),
				       &fleet->uploader));
	return settings->metrics.any.sa_family
		       ? lb_publisher_new(&settings->metrics, &fleet->publisher)
		       : NULL;
}

struct lb_error *lb_fleet_start(struct lb_fleet *fleet, struct lb_recorder *recorder,
				const char *directory)
{
	if (fleet->uploader) {
		struct lb_consumer *consumer = lb_uploader_consumer(fleet->uploader);

		LB_TRY(lb_uploader_start(fleet->uploader, directory, recorder->say));
		consumer->next = recorder->triggers.consumers;
		recorder->triggers.consumers = consumer;
		recorder->archiver.consumers = lb_uploader_stretch_consumer(fleet->uploader);
		recorder->uploader = fleet->uploader;
	}
	LB_TRY(fleet->pusher ? lb_pusher_start(fleet->pusher) : NULL);
	return fleet->publisher ? lb_publisher_start(fleet->publisher, recorder) : NULL;
}

void lb_fleet_stop(struct lb_fleet *fleet, struct lb_recorder *recorder)
{
	lb_pusher_stop(fleet->pusher);
	if (recorder->uploader) {
		lb_saver_finish(recorder->saver);
		lb_archiver_finish(&recorder->archiver);
		recorder->archiver.consumers = NULL;
		recorder->triggers.consumers = recorder->triggers.consumers->next;
	}
	recorder->uploader = NULL;
	lb_uploader_free(LB_STEAL(fleet->uploader));
	lb_publisher_free(LB_STEAL(fleet->publisher));
}

void lb_fleet_release(struct lb_fleet *fleet)
{
	lb_pusher_free(LB_STEAL(fleet->pusher));
}
