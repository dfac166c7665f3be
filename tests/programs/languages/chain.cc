#include <cstdlib>
#include <vector>

#include "../spin.h"

namespace
{
DISTINCT void inner(double milliseconds)
{
	spin_ms(milliseconds);
}
} // namespace

namespace shop
{
template <typename Item> struct Cart {
	DISTINCT void middle(const std::vector<Item> &milliseconds) const
	{
		inner(milliseconds[0]);
		KEEP_FRAME();
	}
};

DISTINCT void outer(double milliseconds)
{
	Cart<double>().middle({milliseconds});
}
} // namespace shop

int main(int, char **argv)
{
	shop::outer(std::strtod(argv[1], nullptr));
	return 0;
}
