// A file that exports a function cannot define one in C.
package main

/*
#include "../spin.h"

void back(int again);

DISTINCT void middle(int again)
{
	back(again);
	KEEP_FRAME();
}
*/
import "C"
