# Makes Python and Node load their adapters.
case ":$PYTHONPATH:" in
*":$PROVEFAB_ADAPTERS/python:"*) ;;
*) export PYTHONPATH="$PROVEFAB_ADAPTERS/python${PYTHONPATH:+:$PYTHONPATH}$PROVEFAB_PACKAGES" ;;
esac
case $NODE_OPTIONS in
*"$PROVEFAB_ADAPTERS"*) ;;
*) export NODE_OPTIONS="$PROVEFAB_NODE_OPTIONS $NODE_OPTIONS" ;;
esac
