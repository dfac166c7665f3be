/* The guide's service. Its worker needs a price list, which another thread once keeps locked. */
#include <lookback/marks.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static pthread_mutex_t prices = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned checksum;
static atomic_bool closing;

static inline __attribute__((always_inline)) void compute(unsigned thousands)
{
	for (unsigned i = 0; i < thousands * 1000; i++)
		checksum = checksum * 31 + i;
}

FUNCTION void look_up_price(void)
{
	pthread_mutex_lock(&prices);
	compute(1);
	pthread_mutex_unlock(&prices);
	compute(300);
}

FUNCTION void render_receipt(void)
{
	compute(1000);
}

FUNCTION void place_order(void)
{
	lookback_span span = lookback_begin("order");
	look_up_price();
	render_receipt();
	lookback_end(span);
}

FUNCTION void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	while (!closing) {
		place_order();
		usleep(7000);
	}
	return NULL;
}

FUNCTION void download_prices(void)
{
	usleep(600000);
	compute(1);
}

FUNCTION void *reload_prices(void *unused)
{
	pthread_setname_np(pthread_self(), "reloader");
	pthread_mutex_lock(&prices);
	download_prices();
	pthread_mutex_unlock(&prices);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, serve, NULL) != 0)
		return EXIT_FAILURE;
	for (int tenths = 0; tenths < 40; tenths++) {
		if (tenths == 25 && pthread_create(&thread, NULL, reload_prices, NULL) != 0)
			return EXIT_FAILURE;
		closing = tenths >= 38;
		usleep(100000);
	}
	return EXIT_SUCCESS;
}
