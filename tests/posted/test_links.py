"""Which links a client may post. They are judged as text, and nothing here connects."""

import pytest

from streamfold import HistoryError, read_request

PRIVATE_HOSTS = """
    localhost LOCALHOST. app.localhost localhost.localdomain localhost.localdomain.
    localhost4.localdomain4 localhost6.localdomain6 nas.localdomain ip6-localhost ip6-loopback
    localhost.example.com printer.local host.docker.internal wiki.corp wiki.intranet nas.lan
    nas.home.arpa fritz.box kubernetes.default web.my-namespace vault.service.consul
    localtest.me app.lvh.me 10.0.0.1.nip.io 7f000001.sslip.io storage.googleapis.com 127.0.0.1
    127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0.0.0.0 10.0.0.1 100.64.0.1 224.0.0.1 [::1] [::]
    [fe80::1] [fec0::1] [fd00::1] [ff02::1] [ff0e::1] [::7f00:1] [::ffff:7f00:1] [::ffff:6440:1]
    [64:ff9b::7f00:1] [2002:7f00:1::]
"""
PUBLIC_HOSTS = """
    example.com example.com. example.com:8443 files.example localdomain.com local.example.org
    mylocalhost.com notnip.io snip.io box.com xn--e1afmkfd.xn--p1ai 93.184.216.34
    [2606:2800:220:1::1] [64:ff9b::5db8:d822]
"""


def posted_link(host):
    picture = {"type": "image_url", "image_url": {"url": f"http://{host}/a.png"}}
    asked = read_request("openai-chat", {"messages": [{"role": "user", "content": [picture]}]})
    return asked.messages[0]["content"][0]["url"]


@pytest.mark.parametrize("host", PRIVATE_HOSTS.split())
def test_a_link_that_is_not_public_is_refused(host):
    with pytest.raises(HistoryError, match="public web link"):
        posted_link(host)


@pytest.mark.parametrize("host", PUBLIC_HOSTS.split())
def test_a_public_link_is_taken(host):
    assert posted_link(host) == f"http://{host}/a.png"
