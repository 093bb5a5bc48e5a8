//! A Slurm cluster of one node, with no accounting, which lives in a scratch folder.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{Daemon, free_port};
use crate::project::{Outcome, Project, wait_until};

pub struct Cluster {
    controller: Option<Daemon>,
    _others: [Daemon; 2],
    home: Project,
}

impl Cluster {
    pub fn start() -> Self {
        Self::with("")
    }

    /// With more lines in `slurm.conf`.
    pub fn with(settings: &str) -> Self {
        let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin";
        let home = Project::empty().with_variable("PATH", path);
        let folder = home.path("").display().to_string();
        let home = home.with_variable("SLURM_CONF", format!("{folder}slurm.conf"));
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        let host = gethostname::gethostname().into_string().unwrap();
        let host = host.split('.').next().unwrap();
        let (controller_port, node_port) = (free_port(), free_port());
        // Slurm takes any device for a GPU.
        home.write("gres.conf", "Name=gpu File=/dev/zero\n");
        home.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n");
        home.write(
            "slurm.conf",
            format!(
                "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}munge.socket
StateSaveLocation={folder}state
SlurmdSpoolDir={folder}spool
SlurmctldPidFile={folder}slurmctld.pid
SlurmdPidFile={folder}slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=400
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=1
MessageTimeout=3
KillWait=2
ReturnToService=2
GresTypes=gpu
{settings}
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=2000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=5 State=UP
"
            ),
        );
        let in_folder = |flag: &str, file: &str| format!("--{flag}={folder}munge.{file}");
        let mut key = home.program("mungekey");
        Outcome::from(key.arg(in_folder("keyfile", "key")).output().unwrap()).exits(0);
        let munge = Daemon::start(home.program("munged").args(["-F", "--force"]).args([
            in_folder("socket", "socket"),
            in_folder("key-file", "key"),
            in_folder("pid-file", "pid"),
            in_folder("seed-file", "seed"),
        ]));
        wait_until("munge listens", || home.path("munge.socket").exists());
        let controller = Some(Daemon::start(home.program("slurmctld").arg("-D")));
        let node = Daemon::start(home.program("slurmd").arg("-D"));
        let cluster = Self {
            controller,
            _others: [node, munge],
            home,
        };
        wait_until("the node is idle", || {
            cluster.ask("sinfo", &["-h", "-o", "%t"]) == ["idle"]
        });
        cluster
    }

    /// The project, set up to run on this cluster.
    pub fn admit(&self, project: Project) -> Project {
        project
            .with_variable("SLURM_CONF", self.home.path("slurm.conf"))
            .with_variable("EFFORTLAB_EXECUTOR", "slurm")
    }

    /// The lines that one of Slurm's commands prints.
    pub fn ask(&self, program: &str, arguments: &[&str]) -> Vec<String> {
        let output = self.home.program(program).args(arguments).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        text.lines().map(String::from).collect()
    }

    /// The ids of the jobs in these states.
    pub fn jobs(&self, states: &str) -> Vec<String> {
        self.ask("squeue", &["-h", "-r", "-o", "%i", "-t", states])
    }

    /// Stops the controller, which saves its state first, and starts it again after `meanwhile`.
    pub fn outage(&mut self, meanwhile: impl FnOnce()) {
        let mut controller = self.controller.take().unwrap();
        crate::project::signal(&controller.0, rustix::process::Signal::TERM);
        controller.0.wait().unwrap();
        meanwhile();
        self.controller = Some(Daemon::start(self.home.program("slurmctld").arg("-D")));
    }
}

impl Drop for Cluster {
    /// A job's supervisor would outlive the daemons, so the jobs end first.
    fn drop(&mut self) {
        self.ask("scancel", &["--me"]);
        for _ in 0..50 {
            if self.jobs("running,completing").is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }
}
