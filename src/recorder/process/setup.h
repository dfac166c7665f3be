/* How the recorder's own process behaves on its host. */
#pragma once

/* Call it after forking the recorded command, which should inherit none of this. */
void lb_prepare_process(void);
