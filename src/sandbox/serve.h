/* A parser process's end of confined/protocol.h. */
#pragma once

/*
 * Any program that records calls this first, since it starts its parser processes from its own
 * file. In one of those it never returns.
 */
void lb_serve_if_parser(char **argv);
