//! A web host and a relay, each as unreliable as a test wants.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

/// What the host does about a request.
pub enum Reply {
    Body(Vec<u8>),
    /// Promises these bytes, sends half of them and hangs up.
    Half(Vec<u8>),
    Status(u16),
    /// A status with a line of headers.
    Headers(u16, &'static str),
    Redirect(&'static str),
    HangUp,
    /// Says nothing until the client leaves.
    Silence,
}

impl Reply {
    pub fn file(path: PathBuf) -> Self {
        std::fs::read(path).map_or(Self::Status(404), Self::Body)
    }
}

pub struct Host {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
    closed: Arc<AtomicBool>,
}

impl Host {
    /// Gives each connection, and its number, to `serve` on a thread of its own.
    fn listen(serve: impl Fn(TcpStream, usize) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (serve, closed) = (Arc::new(serve), Arc::new(AtomicBool::new(false)));
        let is_closed = Arc::clone(&closed);
        thread::spawn(move || {
            let open = |_: &TcpStream| !is_closed.load(Ordering::Relaxed);
            for (number, stream) in listener.incoming().flatten().take_while(open).enumerate() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(stream, number));
            }
        });
        let requests = Arc::default();
        Self {
            port,
            requests,
            closed,
        }
    }

    /// Answers each request by its path, less the leading slash, and its number.
    pub fn new(answer: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Self {
        Self::by_request(move |request, number| answer(Self::path_of(request), number))
    }

    pub fn path_of(request: &str) -> &str {
        let target = request.split([' ', '?']).nth(1).unwrap_or("/");
        // A proxy is given the whole address.
        target
            .trim_start_matches("http://")
            .split_once('/')
            .unwrap_or_default()
            .1
    }

    /// Answers each request by its head, and its number.
    pub fn by_request(answer: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let mut host = Self::listen(move |mut stream, number| {
            stream.set_read_timeout(Some(Duration::from_secs(120)))?;
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let request = head.first().cloned().unwrap_or_default();
            let reply = answer(&head.join("\n"), number);
            log.lock().unwrap().push(request);
            let mut send = |status: u16, more: &str, length: usize, body: &[u8]| {
                let head = format!("Content-Length: {length}\r\nConnection: close\r\n{more}");
                stream.write_all(format!("HTTP/1.1 {status} -\r\n{head}\r\n").as_bytes())?;
                stream.write_all(body)
            };
            match reply {
                Reply::Body(bytes) => send(200, "", bytes.len(), &bytes),
                Reply::Half(bytes) => send(200, "", bytes.len(), &bytes[..bytes.len() / 2]),
                Reply::Status(status) => send(status, "", 0, &[]),
                Reply::Redirect(path) => send(302, &format!("Location: /{path}\r\n"), 0, &[]),
                Reply::Headers(status, line) => send(status, &format!("{line}\r\n"), 0, &[]),
                Reply::HangUp => Ok(()),
                Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
            }
        });
        host.requests = requests;
        host
    }

    /// A static host for a folder.
    pub fn of(folder: PathBuf) -> Self {
        Self::new(move |path, _| Reply::file(folder.join(path)))
    }

    /// Passes connections on to another loopback port, and cuts each once either side has sent `budget(number)` bytes.
    pub fn relay(port: u16, budget: impl Fn(usize) -> u64 + Send + Sync + 'static) -> Self {
        Self::listen(move |client, number| pass_on(&client, port, budget(number)))
    }

    /// Passes each request on to another loopback port, unless `fault` gives a status and a page for its first line. It lists those.
    pub fn before(
        port: u16,
        fault: impl Fn(&str) -> Option<(u16, String)> + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let mut host = Self::listen(move |mut client, _| {
            let mut reader = BufReader::new(&client);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\r\n");
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut body)?;
            if let Some((status, page)) = head.lines().next().and_then(&fault) {
                log.lock().unwrap().push(head);
                return write!(
                    client,
                    "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{page}"
                );
            }
            let mut server = TcpStream::connect(("127.0.0.1", port))?;
            server
                .write_all(&[head.as_bytes(), b"\r\nConnection: close\r\n\r\n", &body].concat())?;
            io::copy(&mut server, &mut client).map(drop)
        });
        host.requests = requests;
        host
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The first line of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn pass_on(client: &TcpStream, port: u16, budget: u64) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", port))?;
    let pass = |from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from.take(budget), &mut to);
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    };
    thread::scope(|scope| {
        scope.spawn(|| pass(client, &server));
        pass(&server, client);
    });
    Ok(())
}

impl Drop for Host {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
