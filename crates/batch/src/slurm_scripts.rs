//! What a script that was written for Slurm finds in a pool.

/// The ones that it gets. With the job's id or its nodes, launchers would go looking for Slurm.
pub const SLURM_VARIABLES: [&str; 6] = [
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_NAME",
    "SLURM_NTASKS",
    "SLURM_SUBMIT_DIR",
];

/// Whether it has a directive of Slurm's.
pub fn is_for_slurm(script: &[u8]) -> bool {
    script.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"#SBATCH"))
}

/// The first of Slurm's words in its commands that means nothing in a pool.
pub fn unmet_slurm_word(script: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(script);
    let commands = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = commands.flat_map(|it| it.split(|it: char| !it.is_alphanumeric() && it != '_'));
    let is_unmet = |word: &&str| {
        *word == "srun" || (word.starts_with("SLURM_") && !SLURM_VARIABLES.contains(word))
    };
    words.find(is_unmet).map(str::to_owned)
}
