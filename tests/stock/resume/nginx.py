"""A real nginx, with the configuration of examples/resume_in_browser on ports of its own."""

from harness.proxies import ExampleNginx


class Nginx(ExampleNginx):
    """New connections go to the one of `upstreams` that was chosen last, at first to the first."""

    def __init__(self, directory, upstreams):
        # A file says which, as a reload would leave it open when the change has taken effect.
        choice = "".join(
            f"if (-f {directory}/to-{port}) {{ set $to {port}; }}" for port in upstreams
        )
        super().__init__(
            directory,
            f'set $to ""; {choice} if ($to = "") {{ return 503; }}proxy_pass http://127.0.0.1:$to;',
        )
        self.send_to(upstreams[0])

    def send_to(self, port):
        """With None, new connections are refused."""
        for file in self.directory.glob("to-*"):
            file.unlink()
        if port:
            (self.directory / f"to-{port}").touch()
