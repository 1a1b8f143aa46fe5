# shellcheck shell=sh
# Apptainer reads this on the host, when APPTAINER_ENV_FILE names it. It would pass LD_PRELOAD on as
# it is, with a path that the image lacks. Have apptainer-preload.sh decide inside the container.
#
# A bind of the library to its own path is no cure. Apptainer then refuses --writable and builds,
# and every program dies in an image whose C library cannot load ours.

# A function, because every variable that this file leaves set goes into the container.
defer_preload() {
    [ -f "$2" ] || set -- "$1" ''
    case $1$2 in
    *\'* | *\"* | *\\*) ;; # these would not survive the quoting
    *) LD_PRELOAD="\$(. /.singularity.d/libs/apptainer-preload.sh '$1' '$2')" ;;
    esac
}

# With --no-eval, which --compat implies, that value would be taken for a list of libraries, in place
# of the image's. Apptainer does not tell us of its options, only of the variables that stand for them.
evaluates() {
    case " ${APPTAINER_COMPAT-} ${APPTAINER_NO_EVAL-}" in *" "[1tT]*) return 1 ;; esac
}

# A site that has installed apptainer-site.sh needs none of this.
if [ ! -e /etc/apptainer/cuheadroom.sh ] && evaluates &&
    [ -z "${APPTAINERENV_LD_PRELOAD+set}${SINGULARITYENV_LD_PRELOAD+set}" ]; then
    case ${LD_PRELOAD-} in
    *libcuheadroom.so*) defer_preload "$LD_PRELOAD" "${CUHEADROOM_CONFIG:-/etc/cuheadroom.conf}" ;;
    esac
fi
