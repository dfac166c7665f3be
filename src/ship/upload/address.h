/* Where in the storage a snapshot goes, and where its keys may come from. */
#pragma once

#include "base/collections/buffer.h"
#include "base/option.h"

/* Whether it is one that may be logged and sent to. The other two are for hints. */
struct lb_error *lb_check_url(const char *text, const char *form, const char *place_of_secrets);
/* Into a const char *, which "off" makes NULL. Its errors never quote the URL. */
lb_option_parser lb_option_upload_url;
lb_option_parser lb_option_upload_region; /* const char * */
struct lb_error *lb_check_region(const char *text);

/* Whether a token may go there and keys come back: by HTTPS, or without leaving the host. */
bool lb_may_carry_keys(const char *url);

/* A copy of the region that the endpoint names, or else of S3's default. NULL without memory. */
char *lb_endpoint_region(const char *url);

/*
 * Appends "URL/HOST", with the path spelt as SigV4 wants it. libcurl 7.88 signs a path as it is
 * given, while servers check the signature against that spelling.
 */
void lb_put_host_address(struct lb_buffer *out, const char *url, const char *host);
/* Appends a path in that spelling. */
void lb_put_url_path(struct lb_buffer *out, const char *path);
