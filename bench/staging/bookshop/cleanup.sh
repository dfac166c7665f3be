#!/bin/sh
# Waits for a file that never comes, and forgot to sleep.
until /bin/ls finished 2>/dev/null; do :; done
