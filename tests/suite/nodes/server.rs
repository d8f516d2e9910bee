//! A private `nats-server` on 127.0.0.1, for tests and benchmarks.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct NatsServer {
    pub child: Child,
    pub port: u16,
}

impl NatsServer {
    /// Uses any free port if `port` is `None`. `settings` is the text of a configuration file.
    pub fn start_on_port(port: Option<u16>, settings: &str) -> NatsServer {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("conf"), format!("debug: false\n{settings}\n"))
            .unwrap();
        let port = port.map_or(-1, i32::from).to_string();
        let spawn_program = |program| {
            let mut command = Command::new(program);
            command.args(["-c", "conf", "-a", "127.0.0.1", "-p", &port, "--ports_file_dir", "."]);
            command.current_dir(&directory).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        // Debian installs it in `/usr/sbin`, which is only on root's `PATH`.
        let child =
            spawn_program("nats-server").or_else(|_| spawn_program("/usr/sbin/nats-server"));
        let mut server =
            NatsServer { child: child.expect("`nats-server` should be installed"), port: 0 };
        let ports_path = directory.path().join(format!("nats-server_{}.ports", server.child.id()));
        let read_port = || {
            let ports: serde_json::Value =
                std::fs::read_to_string(&ports_path).ok()?.parse().ok()?;
            ports["nats"][0].as_str()?.rsplit(':').next()?.parse().ok()
        };
        let start_time = Instant::now();
        while server.port == 0 {
            assert!(start_time.elapsed().as_secs() < 30, "`nats-server` did not start within 30 s");
            std::thread::sleep(Duration::from_millis(2));
            server.port = read_port().unwrap_or(0);
        }
        server
    }

    pub fn get_url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
