# Leads the process group of an outside runtime. When its input closes, as it also does when
# Provefab dies, it removes the command's folder, runs the given clean-up, and ends the group.
read -r _
# Without this folder, a container that is still being created cannot start.
chmod -R u+rwx "$1"
rm -rf "$1"
shift
"$@"
kill -s KILL 0
