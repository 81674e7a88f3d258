//! A web service that pushes its requests into a job, and serves the visits of the last minute.
//!
//! ```text
//! curl -X POST localhost:3000/visit/home
//! curl localhost:3000/counts
//! curl localhost:3000/metrics
//! ```

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use nutkin::{
    AsyncOutput, BoxError, JobHandle, PushInput, StreamEnvironment, TimeWindows, Timestamp,
    Windowed,
};

const SLIDE: Duration = Duration::from_secs(1);

struct Service {
    visits: PushInput<String>,
    job: JobHandle,
    /// Per page, the end of its latest window and its count there.
    latest: Mutex<BTreeMap<String, (Timestamp, u64)>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;

    let env = StreamEnvironment::new();
    let (visits, pages) = env.push_input::<String>(10_000);
    let last_minute = TimeWindows::sliding(60 * SLIDE, SLIDE).in_processing_time();
    let counts = pages.key_by_ref(|page| page.as_str()).window(last_minute).count().output();
    let service = Arc::new(Service { visits, job: env.spawn("Visits")?, latest: Mutex::default() });
    let follower = tokio::spawn(follow(counts.into_async(), Arc::clone(&service)));

    let routes = Router::new()
        .route("/visit/{page}", post(visit))
        .route("/counts", get(current_counts))
        .route("/metrics", get(async |State(it): State<Arc<Service>>| Json(it.job.metrics())))
        .with_state(Arc::clone(&service));
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;

    service.job.drain();
    follower.await??;
    println!("counted {} visits", service.job.wait_async().await?.operators[0].records_out());
    Ok(())
}

/// While the job is behind, a request waits here, and the runtime goes on serving others.
async fn visit(State(service): State<Arc<Service>>, Path(page): Path<String>) -> StatusCode {
    match service.visits.send_async(page).await {
        Ok(()) => StatusCode::ACCEPTED,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

async fn current_counts(State(service): State<Arc<Service>>) -> Json<BTreeMap<String, u64>> {
    let mut latest = service.latest.lock().expect("no holder panics");
    forget_quiet_pages(&mut latest);
    Json(latest.iter().map(|(page, &(_, count))| (page.clone(), count)).collect())
}

async fn follow(
    mut counts: AsyncOutput<Windowed<String, u64>>,
    service: Arc<Service>,
) -> Result<(), nutkin::Error> {
    let mut newest = Timestamp::MIN;
    while let Some(Windowed { key, window, value, .. }) = counts.recv().await.transpose()? {
        let mut latest = service.latest.lock().expect("no holder panics");
        if window.end > newest {
            newest = window.end;
            forget_quiet_pages(&mut latest);
        }
        latest.insert(key, (window.end, value));
    }
    Ok(())
}

/// A window without visits has no result, so a count that is not renewed is over.
fn forget_quiet_pages(latest: &mut BTreeMap<String, (Timestamp, u64)>) {
    let oldest = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(2 * SLIDE);
    latest.retain(|_, (end, _)| *end >= oldest.as_millis() as Timestamp);
}
