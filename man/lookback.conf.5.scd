lookback.conf(5)

# NAME

lookback.conf - settings of the lookback flight recorder

# SYNOPSIS

@CONFIG@

# DESCRIPTION

*lookback.service* reads this file. *lookback record* and *lookback run* read
the one that *--config* names. Flags win over the file, and those that may be
repeated add to it.

Each line is _NAME_ = _VALUE_, where the name is a flag's without its dashes. A
switch, such as *all*, needs no value. A value may be quoted. A comment starts
with # or ; at the start of a line or after a space. The file may be up to
1 MiB, with lines of up to 4 KiB.

*systemctl reload lookback*, *lookback reload* or SIGHUP makes the recorder read
it again. If it is bad the reload fails, the running settings stay, and
*systemctl status lookback* names the line.

The scope, *dir*, *history-size*, *hostname* and the settings of uploads
and metrics change only at a restart.

The service may write only in /var/lib/lookback and a /tmp of its own, and so
may its hook. For another place, run *systemctl edit lookback* and add it to
*ReadWritePaths=*.

# SETTINGS

@SETTING_SECTIONS@

# EXAMPLE

```
all
history = 15min
trigger = wait:io:2s
trigger = span:checkout:500ms@shop
hook = /usr/local/bin/page-someone
```

# SEE ALSO

*lookback*(1), *systemd.exec*(5)
