#!/usr/bin/env bash
# update_host.sh USER CHECKOUT: as root on a disposable host, gives one package an update and lets the timer's service
# take it, which reboots the host.
set -euo pipefail

repository=$(mktemp -d --tmpdir=/var/tmp)
chmod 755 "$repository"
cd "$repository"
mkdir -p package/DEBIAN
for version in 1 2; do
  printf 'Package: village-test\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: a test\n' $version \
    >package/DEBIAN/control
  dpkg-deb --build package $version.deb >/dev/null
done
dpkg --install 1.deb >/dev/null
printf 'Filename: ./2.deb\nSize: %s\nSHA256: %s\n' "$(stat -c %s 2.deb)" "$(sha256sum <2.deb | cut -c-64)" |
  cat package/DEBIAN/control - >Packages
echo "deb [trusted=yes] file:$repository ./" >/etc/apt/sources.list.d/village-test.list

env=$(getent passwd "$1" | cut -d: -f6)/.cache/ai-village/tests/reboot/.env
"$2/maintenance/village-update" install "$1" "$2/.venv/bin/village" "$env"
systemctl is-active village-update.timer
systemctl start village-update.service
[[ $(dpkg-query --showformat '${Version}' --show village-test) == 1 ]] # VILLAGE_AUTO_UPDATE is still off
printf 'VILLAGE_AUTO_UPDATE=true\nVILLAGE_AUTO_REBOOT=true\n' >>"$env"
systemctl start village-update.service
