import { useEffect, useRef, useState } from "react";

export function useJson(url, initial) {
  const [data, setData] = useState(initial);
  useEffect(() => {
    if (url) fetch(url).then((response) => response.json()).then(setData);
  }, [url]);
  return data;
}

export function useSeen() {
  const ref = useRef();
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(([entry]) => entry.isIntersecting && setSeen(true));
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, seen];
}

export function usePolling(url, everyMs) {
  const [data, setData] = useState(null);
  useEffect(() => {
    const ask = () => fetch(`${url}?t=${Date.now()}`).then((response) => response.json()).then(setData);
    ask();
    const timer = setInterval(ask, everyMs);
    return () => clearInterval(timer);
  }, [url, everyMs]);
  return data;
}

export function track(event) {
  fetch("/stats/collect", { method: "POST", body: JSON.stringify({ event }) }).catch(() => {});
}

export const money = (cents) => `€${(cents / 100).toFixed(2)}`;
