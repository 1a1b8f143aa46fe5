# shellcheck shell=sh
# Prints a container's LD_PRELOAD, given the host's and the host's settings file, if it has one.
# Apptainer's own shell reads this as the container starts, after the image has set its variables.
# See apptainer-env.sh.

image=${LD_PRELOAD-}

# With --cleanenv no setting of the host's arrives, so the library stays out too. Apptainer lists
# what it passes on in this variable, and the prolog and the module each set one with our prefix.
case ${__exported_env__-_CUHEADROOM_} in
*_CUHEADROOM_*) ;;
*) printf %s "$image" && return ;;
esac

# The host's copy if it can be seen from here, and else the one that APPTAINER_CONTAINLIBS mounted.
library=/.singularity.d/libs/libcuheadroom.so
others=
set -f
IFS=' :'
for entry in $1; do
    case $entry in
    */libcuheadroom.so | libcuheadroom.so) [ ! -r "$entry" ] || library=$entry ;;
    ?*) others=${others:+$others:}$entry ;;
    esac
done
# As always in Apptainer, the image's preloads replace the host's.
others=${image:-$others}

# The file may say to change nothing. We cannot mount it: once it was removed, Apptainer would refuse
# to start in every job that is running or queued.
if [ -n "$2" ] && [ ! -r "$2" ]; then
    obstacle="it cannot see the settings file. Bind that, with --bind or in apptainer.conf"
elif ! LD_PRELOAD=$library /bin/sh -c : </dev/null 2>/dev/null; then
    obstacle="its /bin/sh cannot load it"
else
    obstacle=
fi
if [ -n "$obstacle" ]; then
    echo "cuheadroom: the container runs without the library, since $obstacle." >&2
    printf %s "$others"
    return
fi

# First, since another interposer may not pass calls on, unless a sanitizer insists on that place.
case $others in
*libcuheadroom.so*) printf %s "$others" ;;
*lib*[altm]san[.-]*) printf %s "$others:$library" ;;
*) printf %s "$library${others:+:$others}" ;;
esac
