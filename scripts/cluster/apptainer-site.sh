# shellcheck shell=sh
# Does the work of apptainer-env.sh from inside the container, where --no-eval cannot spoil it.
# Copy it to /etc/apptainer/cuheadroom.sh, and add this to apptainer.conf:
#
#     bind path = /etc/apptainer/cuheadroom.sh:/.singularity.d/env/99-cuheadroom.sh
#
# Every container of the site then reads it, so it does nothing unless the host preloads the library.

# The host's variables are unset while these files are read, and listed one to a line.
cuheadroom_host_value() (
    set -f
    IFS='
'
    for entry in ${__exported_env__-}; do
        case $entry in "$1"=*) printf %s "${entry#*=}" ;; esac
    done
)

case $(cuheadroom_host_value LD_PRELOAD) in
*libcuheadroom.so*)
    if [ -r /.singularity.d/libs/apptainer-preload.sh ]; then
        LD_PRELOAD=$(
            set -- "$(cuheadroom_host_value LD_PRELOAD)" "$(cuheadroom_host_value CUHEADROOM_CONFIG)"
            # shellcheck source=/dev/null
            . /.singularity.d/libs/apptainer-preload.sh
        )
        export LD_PRELOAD
    fi
    ;;
esac
