# Claude Code hands this wrapper each script that it would run. The script is never run: it holds
# a ticket, which Provefab redeems for the output of the model's command from a sibling sandbox.
lost() {
  echo "provefab: the guard did not answer"
  exit 125
}
[[ $1 =~ provefab-ticket-([0-9]+) ]] || lost
{ exec 3<>"/dev/tcp/127.0.0.1/$PROVEFAB_BRIDGE_PORT"; } 2>/dev/null || lost
printf 'POST /%s/ticket/%s HTTP/1.1\r\nHost: provefab\r\nContent-Length: 0\r\nConnection: close\r\n\r\n' \
  "$PROVEFAB_BRIDGE_TOKEN" "${BASH_REMATCH[1]}" >&3
read -r _ status _ <&3 && [ "$status" = 200 ] || lost
while read -r header <&3 && [ "$header" != $'\r' ]; do :; done
exec cat <&3
